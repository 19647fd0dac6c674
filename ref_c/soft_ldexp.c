#include <math.h>

float scaled(float x, int n) { return ldexpf(x, n); }
