/* The floating-point references, in two precisions. `real_sin` computes in double, which serves half and float,
   and whatever is exact in double. `real_sinl` computes in long double. Results are not yet rounded to the type. */
#pragma once
#include <float.h>
#include "types.h"

_Static_assert(LDBL_MANT_DIG >= 64, "the references for double need a wider long double");

double exp10(double);
long double exp10l(long double);
double lgamma_r(double, int *);
long double lgammal_r(long double, int *);

/* glibc's vector functions are within 4 ulp of double, but it declares them only under -ffast-math. */
#if defined VECTOR_MATH && defined __x86_64__ && !defined __clang__ && defined __GLIBC__
#define VECTOR __attribute__((simd("notinbranch"), const)) double
VECTOR sin(double), cos(double), exp(double), log(double);
#if __GLIBC_MINOR__ >= 35
VECTOR acos(double), acosh(double), asin(double), asinh(double), atan(double), atan2(double, double), atanh(double),
  cbrt(double), cosh(double), erf(double), erfc(double), exp2(double), exp10(double), expm1(double), log2(double),
  log10(double), log1p(double), sinh(double), tanh(double);
#endif
#endif

/* Clamps the bits, as gcc would see through a choice of doubles and give libm the unclamped value after all. */
INLINE double size_within(double x, double least, double most) {
  int64_t size = double_bits(fabs(x)), low = double_bits(least), high = double_bits(most);
  size = size > low ? size : low;
  return bits_double(size < high ? size : high);
}

#ifdef VECTOR_MATH
#include "trig.h"
INLINE double quick_sin(double x) { return sine_of_double(x, 0); }
INLINE double quick_cos(double x) { return sine_of_double(x, 1); }
#else
INLINE double sine_of_float(double x, double quarters) { return quarters ? cos(x) : sin(x); }
#endif

/* glibc documents these as within 1 ulp, which is close enough to pass most double results at a fraction of the
   cost of long double. The other name keeps them from being vectorised. */
#define QUICK(name, ...) double quick_##name(__VA_ARGS__) __asm__(#name);
QUICK(tan, double) QUICK(asin, double) QUICK(acos, double) QUICK(atan, double)
QUICK(exp, double) QUICK(exp2, double) QUICK(log, double) QUICK(atan2, double, double) QUICK(pow, double, double)
#undef QUICK

#define real double
#define M(name) name
#include "real_math.h"
#include "real_other.h"
#undef real
#undef M

#define real long double
#define M(name) name##l
#include "real_math.h"
#include "real_other.h"
#undef real
#undef M

#undef UNARY
#undef BINARY
#undef TERNARY
