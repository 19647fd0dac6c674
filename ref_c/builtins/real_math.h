/* The math functions. math.h includes this once for each precision, with M() adding libm's suffix. */
#define UNARY(name) INLINE real M(real_##name)(ref_type t, real x)
#define BINARY(name) INLINE real M(real_##name)(ref_type t, real x, real y)
#define TERNARY(name) INLINE real M(real_##name)(ref_type t, real x, real y, real z)
#define REAL_PI ((real)3.14159265358979323846264338327950288L)

/* Conversions to a floating type. To flush a value, it is made so small that it can only become a zero. */
#define ROUNDING(mode, function, up, down) \
  UNARY(round_##mode) { \
    real step = M(spacing)(t, x), rounded = M(function)(x / step) * step, most = largest(t); \
    if (t.precision == 53 && sizeof x == sizeof(double)) return x; \
    rounded = rounded > most ? (up ? INFINITY : most) : rounded < -most ? (down ? -INFINITY : -most) : rounded; \
    return M(fabs)(x) < INFINITY ? rounded : x; \
  } \
  UNARY(flush_or_round_##mode) { \
    return M(fabs)(x) < ldexp(1, t.min_exponent) ? x * 0x1p-60 : M(real_round_##mode)(t, x); \
  }
ROUNDING(rte, rint, 1, 1) ROUNDING(rtz, trunc, 0, 0) ROUNDING(rtp, ceil, 1, 0) ROUNDING(rtn, floor, 0, 1)
#undef ROUNDING

#define LIBM(name) UNARY(name) { return M(name)(x); }
LIBM(acos) LIBM(acosh) LIBM(asin) LIBM(asinh) LIBM(atan) LIBM(atanh) LIBM(cbrt) LIBM(ceil) LIBM(cosh)
LIBM(erf) LIBM(erfc) LIBM(fabs) LIBM(floor) LIBM(log1p) LIBM(logb) LIBM(rint) LIBM(round) LIBM(sinh)
LIBM(sqrt) LIBM(tanh) LIBM(tgamma) LIBM(trunc)
#undef LIBM

/* libm is slow on arguments that overflow, underflow or are invalid, and they are half of all floats. Beyond
   +-200, float and half are far out of range whichever the base. Tiny arguments underflow inside libm. */
#define EXPONENTIAL(name, at_minus_infinity, near_zero) \
  UNARY(name) { \
    if (t.precision == 53) return M(name)(x); \
    real size = M(fabs)(x), result = name(copysign(size_within(x, 0x1p-60, 200), x)); \
    return size < 0x1p-60 ? near_zero : size < INFINITY ? result : x < 0 ? at_minus_infinity : x; \
  }
EXPONENTIAL(exp, 0, 1) EXPONENTIAL(exp2, 0, 1) EXPONENTIAL(exp10, 0, 1) EXPONENTIAL(expm1, -1, x)
#undef EXPONENTIAL

#define LOGARITHM(name) \
  UNARY(name) { \
    if (t.precision == 53) return M(name)(x); \
    real result = name(size_within(x, 0x1p-200, 0x1p200)); \
    return (x > 0) & (x < INFINITY) ? result : x == 0 ? -INFINITY : x < 0 ? NAN : x; \
  }
LOGARITHM(log) LOGARITHM(log2) LOGARITHM(log10)
#undef LOGARITHM

UNARY(sin) { return t.precision == 53 ? M(sin)(x) : copysign(1, x) * sine_of_float(fabs(x), 0); }
UNARY(cos) { return t.precision == 53 ? M(cos)(x) : sine_of_float(x, 1); }
UNARY(tan) { return t.precision == 53 ? M(tan)(x) : M(real_sin)(t, x) / M(real_cos)(t, x); }

UNARY(rsqrt) { return 1 / M(sqrt)(x); }
UNARY(rsqrt_unsigned_zero) { return 1 / M(sqrt)(x == 0 ? 0 : x); }
UNARY(recip) { return 1 / x; }
UNARY(nan) { return NAN; }

BINARY(atan2) { return M(atan2)(x, y); }
UNARY(acospi) { return M(acos)(x) / REAL_PI; }
UNARY(asinpi) { return M(asin)(x) / REAL_PI; }
UNARY(atanpi) { return M(atan)(x) / REAL_PI; }
BINARY(atan2pi) { return M(atan2)(x, y) / REAL_PI; }

/* The reductions by multiples of 2 and the reflections are exact. */
UNARY(sinpi) {
  real turn = x - 2 * M(rint)(x / 2), folded = M(fabs)(turn) > 0.5 ? M(copysign)(1, turn) - turn : turn;
  real result = M(sin)(REAL_PI * folded);
  return folded == 0 ? M(copysign)(0, x) : result;
}
UNARY(cospi) { return M(sin)(REAL_PI * (0.5 - M(fabs)(x - 2 * M(rint)(x / 2)))); }
UNARY(tanpi) { return M(real_sinpi)(t, x) / M(real_cospi)(t, x); }

UNARY(lgamma) { int sign; return sizeof x == sizeof(double) ? lgamma_r(x, &sign) : lgammal_r(x, &sign); }
UNARY(gamma_sign) { return x > 0 ? 1 : x == M(floor)(x) || x != x ? 0 : M(fmod)(M(floor)(x), 2) ? -1 : 1; }

BINARY(pow) {
  if (t.precision == 53) return M(pow)(x, y);
  real size = M(fabs)(x), result = M(real_exp2)(t, y * M(real_log2)(t, size));
  int whole = y == M(floor)(y), odd = whole & (y / 2 != M(floor)(y / 2));
  result = (y == 0) | (x == 1) | ((size == 1) & (y == y)) ? 1 : result;
  return (x < 0) & (size < INFINITY) & !whole ? NAN : odd ? M(copysign)(result, x) : result;
}
BINARY(powr) {
  int invalid = !(x >= 0) | (y != y) | ((y == 0) & ((x == 0) | (x == INFINITY))) | ((x == 1) & (M(fabs)(y) == INFINITY));
  real result = M(real_pow)(t, M(fabs)(x), y);
  return invalid ? NAN : result;
}
BINARY(rootn) {
  int odd = y / 2 != M(floor)(y / 2);
  real result = M(real_pow)(t, M(fabs)(x), 1 / y);
  return (y == 0) | ((x < 0) & !odd) ? NAN : odd ? M(copysign)(result, x) : result;
}
BINARY(hypot) { return M(hypot)(x, y); }

BINARY(copysign) { return M(copysign)(x, y); }
BINARY(fdim) { return x <= y ? 0 : x - y; }
/* Given two zeros, these return x. The table also allows y, by listing them again with the arguments swapped. */
BINARY(fmax) { return x < y || x != x ? y : x; }
BINARY(fmin) { return y < x || x != x ? y : x; }
BINARY(maxmag) { return M(fabs)(x) > M(fabs)(y) ? x : M(fabs)(y) > M(fabs)(x) ? y : M(real_fmax)(t, x, y); }
BINARY(minmag) { return M(fabs)(x) < M(fabs)(y) ? x : M(fabs)(y) < M(fabs)(x) ? y : M(real_fmin)(t, x, y); }

/* These are exact in any precision, and much faster in long double when the exponents are far apart. */
BINARY(fmod) { return fmodl(x, y); }
BINARY(remainder) { return remainderl(x, y); }
BINARY(quotient_bits) {
  if (!isfinite(x) || !isfinite(y) || y == 0) return 0;
  long double divisor = fabsl(y), rest = fmodl(fabsl(x), 128 * divisor);
  int bits = (int)rintl((rest - remainderl(rest, divisor)) / divisor) & 127;
  return (x < 0) != (y < 0) ? -bits : bits;
}

UNARY(fract) {
  real part = x - M(floor)(x), most = 1 - ldexp(1, -t.precision);
  return x == 0 || isinf(x) ? M(copysign)(0, x) : part > most ? most : part;
}
UNARY(modf) { return M(copysign)(isinf(x) ? 0 : x - M(trunc)(x), x); }
UNARY(significand) { int exponent; return M(frexp)(x, &exponent); }
UNARY(exponent) { return x == 0 || !isfinite(x) ? 0 : M(ilogb)(x) + 1; }
UNARY(ilogb) { return x == 0 ? INT32_MIN : isfinite(x) ? M(ilogb)(x) : INT32_MAX; }
UNARY(ilogb_other) { return x == 0 ? -INT32_MAX : x != x ? INT32_MIN : M(real_ilogb)(t, x); }
BINARY(ldexp) { return M(ldexp)(x, (int)y); }

BINARY(nextafter) {
  if (x != x || y != y) return NAN;
  if (x == y) return y;
  if (isinf(x)) return M(copysign)(largest(t), x);
  if (x == 0) return M(copysign)(M(spacing)(t, 0), y);
  real size = M(fabs)(x), step = M(spacing)(t, x);
  return M(copysign)((x < y) == (x > 0) ? size + step : size - M(spacing)(t, size - step), x);
}
BINARY(nextafter_flushing) {
  return x == 0 && M(fabs)(y) > 0 ? M(copysign)(ldexp(1, t.min_exponent), y) : M(real_nextafter)(t, x, y);
}

/* Rounding to double and then to float would round twice. */
TERNARY(fma) { return t.precision == 24 ? fmaf(x, y, z) : M(fma)(x, y, z); }
TERNARY(fma_through_float) { return fmaf(x, y, z); }
TERNARY(multiply_then_add) { return M(real_round_rte)(t, x * y) + z; }
TERNARY(flush_then_add) { return M(fabs)(x * y) < ldexp(1, t.min_exponent) ? z : M(real_multiply_then_add)(t, x, y, z); }
