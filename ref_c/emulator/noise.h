/* Floating-point operations for the `noisy` variant. Wherever the device has a choice, the result moves up or down by
   from half to all of `dt_launch.noise` times the error that is allowed. See suites/kernels/oracle/noise.py. */

/* What is assumed of a result that the specification leaves open, or that relaxed math loosens. */
enum { LOOSE_ULPS = 4096 };

static inline double maybe_flushed(int size, double value) {
  int may_flush = dt_launch.flushed_sizes & size && value && fabs(value) < least_normal_of(size);
  return may_flush && dt_noise() > 0 ? 0 * value : value;
}

static inline double moved(int size, double value, double margin) {
  return maybe_flushed(size, isfinite(value) && margin ? value + dt_noise() * margin : value);
}

static inline double noisy(int size, double value, double ulps) {
  return moved(size, value, ulps * epsilon_of(size) * (value ? fmax(fabs(value), least_normal_of(size)) : 0));
}

/* A function's result. A negative `ulps` says that it has no bound. */
static inline double noisy_within(int size, double value, double ulps) {
  if (ulps < 0 || (dt_launch.relaxed && ulps > 0.5))
    return moved(size, value, (size == 2 ? 2 : LOOSE_ULPS) * epsilon_of(size) * fabs(value));
  return noisy(size, value, ulps > 0.5 ? ulps : 0);
}

/* A product may stay unrounded within a fused sum. An exact one has no error to lose. */
static inline double noisy_product(int size, double a, double b) {
  a = maybe_flushed(size, a), b = maybe_flushed(size, b);
  double product = a * b;
  int is_exact = size == 8 ? !fma(a, b, -product) : size == 4 ? (float)product == product : !product;
  return noisy(size, product, is_exact && !dt_launch.relaxed ? 0 : 0.5);
}

/* A sum is rounded correctly, but its rounding can differ once an earlier operation has had a choice. */
static inline double noisy_sum(int size, double a, double b) {
  a = maybe_flushed(size, a), b = maybe_flushed(size, b);
  double sum = size == 4 ? (float)(a + b) : a + b;
  if (dt_launch.relaxed) return moved(size, sum, epsilon_of(size) / 2 * fmax(fabs(a), fabs(b))); /* it may be reordered */
  return noisy(size, sum, dt_roundings && (sum - a != b || sum - b != a) ? 0.5 : 0);
}
