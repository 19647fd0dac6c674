/* Where a function of a float has a simple value, to double precision. That is so for up to nine floats in ten, and
   an exhaustive run meets them in whole blocks, which then need no call of libm. */
#pragma once
#include "builtins/math.h"

#define SHORTCUT(name, condition, value) \
  INLINE int has_shortcut_##name(double x) { return condition; } \
  INLINE double shortcut_##name(double x) { return value; }

/* The next term of each series is then below 2^-54 of the first. */
#define TINY (fabs(x) < 0x1p-27)
#define TINIER (fabs(x) < 0x1p-54)
#define FAR ((fabs(x) >= 200) & (fabs(x) < INFINITY)) /* as EXPONENTIAL in real_math.h has it */

SHORTCUT(sin, TINY, x)
SHORTCUT(tan, TINY, x)
SHORTCUT(atan, TINY, x)
SHORTCUT(sinh, TINY, x)
SHORTCUT(asinh, TINY, x)
SHORTCUT(cos, TINY, 1)
SHORTCUT(asin, TINY | (fabs(x) > 1), TINY ? x : NAN)
SHORTCUT(atanh, TINY | (fabs(x) > 1), TINY ? x : NAN)
SHORTCUT(tanh, TINY | (fabs(x) > 20), TINY ? x : copysign(1, x))
SHORTCUT(erf, TINY | (fabs(x) > 6), TINY ? x * 0x1.20dd750429b6dp0 : copysign(1, x))
SHORTCUT(exp, TINIER | FAR, TINIER ? 1 : x < 0 ? exp(-200) : exp(200))
SHORTCUT(exp2, TINIER | FAR, TINIER ? 1 : x < 0 ? 0x1p-200 : 0x1p200)
SHORTCUT(exp10, TINIER | FAR, TINIER ? 1 : x < 0 ? 1e-200 : 1e200)
SHORTCUT(log, x < 0, NAN)
SHORTCUT(log2, x < 0, NAN)
SHORTCUT(log10, x < 0, NAN)

/* Fills in all the references and returns 1, or returns 0 if some lane has no shortcut. */
#define TAKE_SHORTCUT(name, n, in, out) ({ \
  int all = n && has_shortcut_##name(in[0]) && has_shortcut_##name(in[n - 1]); \
  for (size_t i = 0, count = all ? n : 0; i < count; i++) \
    all &= has_shortcut_##name(in[i]), out[i] = shortcut_##name(in[i]); \
  all; })
