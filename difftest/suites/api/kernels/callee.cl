#include "value.h"
uint callee(void) { return VALUE; }
