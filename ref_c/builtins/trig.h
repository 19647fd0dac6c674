/* Sine and cosine with no branch and no slow path for huge arguments, so that their loops vectorise.

   An argument is m * 2^e for a whole m, and the bits of 2^e * 2/pi that are worth 4 or more add only whole turns.
   `windows` holds the next 208 bits for each e, as four doubles of 52. */
#pragma once
#include "types.h"

#define LEAST_E (-53)
#define MOST_E 972 /* of infinities and NaNs */
#define HALF_PI 0x1.921fb54442d18p0
#define HALF_PI_REST 0x1.1a62633145c07p-54

static double windows[4][MOST_E - LEAST_E + 1];

__attribute__((constructor)) static void fill_windows(void) {
  static const uint64_t two_over_pi[] = {
      0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
      0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
      0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
      0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
  for (int word = 0; word < 4; word++) {
    uint64_t bits = 0; /* slides along, and ends in the bit that is worth 2^-(at + 1) */
    for (int at = 0, e; (e = at - 49 - 52 * word) <= MOST_E; at++) {
      bits = (bits << 1 | (two_over_pi[at / 64] >> (63 - at % 64) & 1)) & ((1ull << 52) - 1);
      if (e >= LEAST_E) windows[word][e - LEAST_E] = ldexp(bits, -50 - 52 * word);
    }
  }
}

/* Gives m, and the place of e in `windows`. For |x| < 1/2, m is a fraction, and nothing needs to be exact. */
INLINE double split(double x, int precision, int64_t *place) {
  int64_t e = (int64_t)(double_bits(x) >> 52 & 0x7ff) - 1022 - precision;
  e = e < -precision ? -precision : e > MOST_E ? MOST_E : e;
  *place = e - LEAST_E;
  return x * bits_double((uint64_t)(1023 - e) << 52);
}

/* The sum of (-z)^k / (first + 2k)! for k below `terms`. */
INLINE double taylor(double z, int first, int terms) {
  static const double factorials[] = {
      1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880, 3628800, 39916800, 479001600, 6227020800, 87178291200,
      1307674368000, 20922789888000, 355687428096000, 6402373705728000, 121645100408832000.0};
  double sum = 1 / factorials[first + 2 * terms - 2];
#pragma GCC unroll 8
  for (int k = terms - 2; k >= 0; k--) sum = fma(sum, -z, 1 / factorials[first + 2 * k]);
  return sum;
}

/* sin(x + quarters * pi/2) for a float x. The reduction errs by 2^-78 of a quarter turn, to which no float is
   nearer than 2^-31, and the series by 2^-44. */
INLINE double sine_of_float(double x, double quarters) {
  int64_t place;
  double m = split(x, 24, &place), high = windows[0][place];
  double halves = rint(fma(m, high, quarters) / 2);
  double angle = HALF_PI * fma(m, windows[1][place], fma(m, high, quarters - 2 * halves));
  double sine = angle * taylor(angle * angle, 1, 9);
  return halves / 2 == rint(halves / 2) ? sine : -sine;
}

/* Adds to `*sum`, and returns what the rounding lost. */
INLINE double add_exactly(double *sum, double term) {
  double before = *sum, taken = (*sum += term) - before;
  return (before - (*sum - taken)) + (term - taken);
}

/* The same for a double, within 1 ulp: half for the last rounding, under 0.4 for the terms after the first, which
   are at most an eighth of the result, and 2^-35 for the reduction, as no double is within 2^-62 of a quarter turn. */
INLINE double sine_of_double(double x, double quarters) {
  int64_t place;
  double m = split(fabs(x) < 0x1p-27 ? 0 : x, 53, &place), products[3], lost[3];
#pragma GCC unroll 3
  for (int word = 0; word < 3; word++) {
    products[word] = m * windows[word][place];
    lost[word] = fma(m, windows[word][place], -products[word]);
  }
  double turn = products[0] - 4 * rint(products[0] / 4) + lost[0], whole = rint(turn) + rint(products[1]);
  turn -= rint(turn);
  double low = add_exactly(&turn, products[1] - rint(products[1]));
  whole += rint(turn) + quarters, turn -= rint(turn);
  low = add_exactly(&turn, low);
  low += add_exactly(&turn, lost[1]);
  low += add_exactly(&turn, products[2]);
  low += fma(m, windows[3][place], lost[2]);

  double angle = turn * HALF_PI, rest = fma(turn, HALF_PI, -angle) + fma(turn, HALF_PI_REST, low * HALF_PI);
  double z = angle * angle, first = 1 - z / 2;
  double sine = angle + fma(-angle * z, taylor(z, 3, 9), rest * first);
  double after = ((1 - first) - z / 2) - fma(angle, angle, -z) / 2;
  double cosine = first + (after + fma(z * z, taylor(z, 4, 8), -angle * rest));
  double quadrant = whole - 4 * floor(whole / 4), result = (quadrant == 0) | (quadrant == 2) ? sine : cosine;
  return (fabs(x) < 0x1p-27) & (quarters == 0) ? x : quadrant >= 2 ? -result : result;
}
