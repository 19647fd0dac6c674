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

/* sin(x + shift * pi) for a float x, with no slow path for huge arguments. Each piece of 1/pi has 29 bits, so its
   product with x is exact, and whole half-turns are taken out before the sum can round. */
INLINE double sine_of_float(double x, double shift) {
  static const double pieces[] = {0x1.45f306cp-2, 0x1.c9c882ap-30, 0x1.4fe13aap-60, 0x1.e8fa9a6p-88,
                                  0x1.dc0db62p-117, 0x1.2b32788p-146, 0x1.c820ff2p-176};
  double rest = shift, turns = 0;
#pragma GCC unroll 7
  for (int i = 0; i < 7; i++) {
    double product = x * pieces[i];
    rest += product - 2 * rint(product / 2);
    turns += rint(rest), rest -= rint(rest);
  }
  double sine = sin(3.14159265358979323846 * rest);
  return turns / 2 == rint(turns / 2) ? sine : -sine;
}

/* glibc documents these as within 1 ulp, which is close enough to pass most double results at a fraction of the
   cost of long double. The other name keeps them from being vectorised. */
#define QUICK(name, ...) double quick_##name(__VA_ARGS__) __asm__(#name);
QUICK(sin, double) QUICK(cos, double) QUICK(tan, double) QUICK(asin, double) QUICK(acos, double) QUICK(atan, double)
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
