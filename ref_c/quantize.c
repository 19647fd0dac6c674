#include <math.h>

char quantized(float x, float scale, float bias) { return fminf(fmaxf(rintf(x * scale + bias), -128), 127); }
