/* What the built-ins need beyond runtime.h: the references, and the choice among allowed results. */
#pragma once
#include "builtins/integer.h"
#include "builtins/math.h"

/* Each works on the floating type of `size` bytes. A long double holds any of its values. */
long double dt_within(int size, long double exact, double ulps);
long double dt_between(int size, long double nearest, long double low, long double high);
long double dt_product(int size, int lane, long double a, long double b);
long double dt_sum(int size, int lane, long double a, long double b);
void dt_unbounded(void); /* the operation has too many allowed results to enumerate */

static inline double epsilon_of(int size) { return size == 8 ? DBL_EPSILON : size == 4 ? FLT_EPSILON : 0x1p-10; }
static inline double least_normal_of(int size) { return size == 8 ? DBL_MIN : size == 4 ? FLT_MIN : 0x1p-14; }

/* Rounds to nearest. */
static inline uint16_t half_bits(double value) {
  double magnitude = fabs(real_round_rte(REF_HALF, value));
  int sign = signbit(value) ? 0x8000 : 0, exponent = magnitude < 0x1p-14 ? -14 : ilogb(magnitude);
  if (!isfinite(magnitude)) return sign | (isnan(magnitude) ? 0x7e00 : 0x7c00);
  return sign | (((exponent + 14) << 10) + (int)ldexp(magnitude, 10 - exponent));
}
