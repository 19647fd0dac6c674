/* Floating-point operations that may give several results. The launch's policy picks one at each. */
#include "emulator/rounding.h"

enum { REMEMBERED_PRODUCTS = 64 };

/* A device may fuse across statements, so a sum looks for its operands among the latest products. */
static struct product {
  int size, lane;
  long double a, b, rounded;
} products[REMEMBERED_PRODUCTS];
static unsigned product_count;
static unsigned long random_state, digits;

static unsigned long random_below(unsigned long count) {
  random_state = random_state * 6364136223846793005ul + 1442695040888963407ul;
  return (random_state >> 24) % count;
}

size_t dt_roundings;

double dt_noise(void) {
  long bits = random_below(1 << 16);
  dt_roundings++;
  return dt_launch.noise * (bits & 1 ? 0x1p-17 : -0x1p-17) * (bits + (1 << 16));
}

/* Reads the trial's number as digits, one for each choice. So the trials from 0 up to the largest `combinations` that
   any of them reports make every combination of choices. */
static unsigned long next_digit(unsigned long count) {
  unsigned long choice = digits % count;
  digits /= count;
  return choice;
}

static long double rounded(int size, long double value) {
  return size == 8 ? (double)value : size == 4 ? (float)value : real_round_rtel(REF_HALF, value);
}

/* Numbers the values of a type in order, with no gaps. `ranked` is the inverse. */
static long rank(int size, long double value) {
  double wide = fabsl(value);
  float narrow = wide;
  long bits = size == 8 ? *(long *)&wide : size == 4 ? *(int *)&narrow : half_bits(wide);
  return signbit(value) ? ~bits : bits;
}

static long double ranked(int size, long rank) {
  long bits = rank < 0 ? ~rank : rank;
  int narrow = bits;
  long double magnitude = size == 8 ? *(double *)&bits : size == 4 ? *(float *)&narrow : half_value(bits);
  return rank < 0 ? -magnitude : magnitude;
}

long double dt_operand(int size, long double value) {
  int may_flush = dt_launch.flushed_sizes & size;
  if ((may_flush || dt_launch.strict) && value != 0 && fabsl(value) <= least_normal_of(size)) {
    if (may_flush) dt_fail(DT_OPEN, "meets a subnormal, which the device may flush");
    dt_launch.subnormal_sizes |= size;
  }
  if (dt_launch.relaxed || (dt_launch.finite_only && !isfinite(value))) dt_fail(DT_OPEN, "is built with relaxed math");
  return value;
}

static long double dt_result(int size, long double value) {
  if (isnan(dt_operand(size, value)) && dt_launch.nan_bits) return dt_launch.nan_bits == 1 ? nan("0x7ffffffffffff") : -NAN;
  return value;
}

void dt_unbounded(void) { dt_launch.combinations = INFINITY; }

long double dt_between(int size, long double nearest, long double low, long double high) {
  if (dt_launch.rounding == DT_NEAREST || isnan(low) || isnan(high)) return dt_result(size, rounded(size, nearest));
  long first = rank(size, rounded(size, low)), last = rank(size, rounded(size, high));
  unsigned long count = (unsigned long)last - first + 1, choice = 0;
  dt_launch.combinations *= count;
  switch (dt_launch.rounding) {
  case DT_HIGHEST: choice = count - 1; break;
  case DT_EITHER_END: choice = random_below(2) * (count - 1); break;
  case DT_ANYWHERE: choice = random_below(count); break;
  case DT_ENUMERATED: choice = next_digit(count); break;
  }
  return dt_result(size, ranked(size, first + choice));
}

/* The ends are rounded to nearest, which also covers the error of the reference. */
long double dt_within(int size, long double exact, double ulps) {
  if (ulps <= 0.5 || !isfinite(exact) || dt_launch.rounding == DT_NEAREST) return dt_result(size, rounded(size, exact));
  double binade = fmin(fmax(fabsl(exact), least_normal_of(size)), DBL_MAX);
  *(long *)&binade &= 0x7ffl << 52;
  long double error = (long double)ulps * binade * epsilon_of(size);
  return dt_between(size, exact, exact - error, exact + error);
}

long double dt_product(int size, int lane, long double a, long double b) {
  long double result = size == 8 ? (double)a * (double)b : rounded(size, a * b);
  products[product_count++ % REMEMBERED_PRODUCTS] = (struct product){size, lane, a, b, result};
  return dt_result(size, result);
}

static long double fused(int size, long double a, long double b, long double c) {
  return size == 8 ? fma(a, b, c) : size == 4 ? fmaf(a, b, c) : rounded(size, fmal(a, b, c));
}

/* A negative `lane` forbids fusing. */
long double dt_sum(int size, int lane, long double a, long double b) {
  long double results[1 + 2 * REMEMBERED_PRODUCTS], latest[2];
  long double plain = results[0] = size == 8 ? (double)a + (double)b : rounded(size, a + b);
  unsigned count = 1, found[2] = {0, 0};
  for (unsigned age = 1; lane >= 0 && age <= product_count && age <= REMEMBERED_PRODUCTS; age++) {
    struct product *product = &products[(product_count - age) % REMEMBERED_PRODUCTS];
    for (int side = 0; side < 2 && product->size == size && product->lane == lane; side++) {
      long double term = side ? b : a, other = side ? a : b;
      if (fabsl(term) != fabsl(product->rounded)) continue;
      long double result = fused(size, !signbit(term) == !signbit(product->rounded) ? product->a : -product->a, product->b, other);
      if (!found[side]++) latest[side] = result;
      int known = 0;
      for (unsigned i = 0; i < count; i++) known |= isnan(result) ? isnan(results[i]) : rank(size, result) == rank(size, results[i]);
      if (!known) results[count++] = result;
    }
  }
  dt_launch.combinations *= count;
  if (dt_launch.rounding == DT_ENUMERATED) return dt_result(size, results[next_digit(count)]);
  if (dt_launch.fusing == DT_FUSE_ANY) return dt_result(size, results[random_below(count)]);
  int side = dt_launch.fusing == DT_FUSE_LEFT ? !found[0] : found[1] > 0;
  return dt_result(size, dt_launch.fusing != DT_UNFUSED && found[side] ? latest[side] : plain);
}
