/* Operators, conversions to integers, and the common, relational and geometric functions. See real_math.h. */

#include "operators.h"
BINARY(multiply) { return x * y; }
BINARY(divide) { return x / y; }

/* These saturate. Without `_sat`, a value out of range is outside the domain. */
#define TO_INTEGER(mode, function) \
  INLINE int64_t M(real_to_integer_##mode)(ref_type t, real x) { \
    real whole = x == x ? M(function)(x) : 0, low = lowest(t), high = highest(t); \
    real inside = whole < low ? low : whole > high ? high : whole; \
    if (t.bits - t.is_signed < 32) return (int32_t)inside; \
    return inside == high ? (int64_t)highest(t) : t.is_signed ? (int64_t)inside : (int64_t)(uint64_t)inside; \
  }
TO_INTEGER(rte, rint) TO_INTEGER(rtz, trunc) TO_INTEGER(rtp, ceil) TO_INTEGER(rtn, floor)
#undef TO_INTEGER

TERNARY(clamp) { return M(real_fmin)(t, M(real_fmax)(t, x, y), z); }
TERNARY(clamp_tie_to_upper) { return M(real_fmin)(t, z, M(real_fmax)(t, x, y)); }
UNARY(degrees) { return x * (180 / REAL_PI); }
UNARY(radians) { return x * (REAL_PI / 180); }
TERNARY(mix) { return x + (y - x) * z; }
UNARY(sign) { return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? x : 0; }
UNARY(sign_other) { return x != x ? -0.0 : M(real_sign)(t, x); }
BINARY(step) { return y < x ? 0 : 1; }
TERNARY(smoothstep) {
  real part = M(real_clamp)(t, (z - x) / (y - x), 0, 1);
  return part * part * (3 - 2 * part);
}

BINARY(islessgreater) { return x < y || x > y; }
BINARY(isordered) { return x == x && y == y; }
BINARY(isunordered) { return x != x || y != y; }
UNARY(isfinite) { return M(fabs)(x) < INFINITY; }
UNARY(isinf) { return M(fabs)(x) == INFINITY; }
UNARY(isnan) { return x != x; }
UNARY(isnormal) { return M(fabs)(x) >= ldexp(1, t.min_exponent) && M(fabs)(x) < INFINITY; }
UNARY(signbit) { return M(copysign)(1, x) < 0; }
INLINE real M(real_select_nonzero)(ref_type t, real x, real y, uint64_t z) { return z ? y : x; }
INLINE real M(real_select_top_bit)(ref_type t, real x, real y, uint64_t z) { return z >> (t.bits - 1) & 1 ? y : x; }

/* Vectors come as four components, padded with zeros. */
#define ONE_VECTOR(name) INLINE real M(real_##name)(ref_type t, real x, real y, real z, real w)
#define TWO_VECTORS(name) \
  INLINE real M(real_##name)(ref_type t, real x, real y, real z, real w, real p, real q, real r, real s)

ONE_VECTOR(length) { return M(sqrt)(x * x + y * y + z * z + w * w); }
TWO_VECTORS(distance) { return M(real_length)(t, x - p, y - q, z - r, w - s); }
TWO_VECTORS(dot) { return x * p + y * q + z * r + w * s; }
ONE_VECTOR(determinant) { return x * y - z * w; }
/* The first component of the normalized vector. */
ONE_VECTOR(normalize) {
  if (x != x || y != y || z != z || w != w) return NAN;
  int infinite = !!isinf(x) + !!isinf(y) + !!isinf(z) + !!isinf(w);
  if (infinite) return M(copysign)(isinf(x) ? 1 / M(sqrt)(infinite) : 0, x);
  return x == 0 ? x : x / M(real_length)(t, x, y, z, w);
}

#undef ONE_VECTOR
#undef TWO_VECTORS
#undef REAL_PI
