/* The integer functions and operators. The caller narrows each result to its type, which wraps it. */
#pragma once
#include "types.h"

#define UNARY(name) INLINE ref_wide ref_##name(ref_type t, ref_wide x)
#define BINARY(name) INLINE ref_wide ref_##name(ref_type t, ref_wide x, ref_wide y)
#define TERNARY(name) INLINE ref_wide ref_##name(ref_type t, ref_wide x, ref_wide y, ref_wide z)

typedef unsigned __int128 ref_uwide;

INLINE uint64_t low_bits(int count, ref_wide x) { return (uint64_t)x & (uint64_t)(((ref_wide)1 << count) - 1); }
INLINE int field_size(ref_type t, ref_wide x) { return x > t.bits ? t.bits : (int)x; }

UNARY(saturate) { return x < lowest(t) ? lowest(t) : x > highest(t) ? highest(t) : x; }
UNARY(abs) { return x < 0 ? -x : x; }
UNARY(clz) { return x ? __builtin_clzll(low_bits(t.bits, x)) - (64 - t.bits) : t.bits; }
UNARY(ctz) { return x ? __builtin_ctzll((uint64_t)x) : t.bits; }
UNARY(popcount) { return __builtin_popcountll(low_bits(t.bits, x)); }
UNARY(bit_reverse) {
  uint64_t reversed = 0;
  for (int bit = 0; bit < t.bits; bit++) reversed = reversed << 1 | ((uint64_t)x >> bit & 1);
  return reversed;
}

BINARY(abs_diff) { return x < y ? y - x : x - y; }
BINARY(add_sat) { return ref_saturate(t, x + y); }
BINARY(sub_sat) { return ref_saturate(t, x - y); }
BINARY(hadd) { return (x + y) >> 1; }
BINARY(rhadd) { return (x + y + 1) >> 1; }
BINARY(max) { return x < y ? y : x; }
BINARY(min) { return y < x ? y : x; }
BINARY(multiply) { return (uint64_t)x * (uint64_t)y; }
BINARY(mul_hi) { return (uint64_t)((ref_uwide)x * (ref_uwide)y >> t.bits); }
BINARY(upsample) { return (uint64_t)x << t.bits | (uint64_t)y; }
BINARY(rotate) {
  ref_uwide shifted = (ref_uwide)low_bits(t.bits, x) << (y & (t.bits - 1));
  return (uint64_t)(shifted | shifted >> t.bits);
}

TERNARY(clamp) { return ref_min(t, ref_max(t, x, y), z); }
TERNARY(mad24) { return ref_multiply(t, x, y) + z; }
TERNARY(mad_hi) { return ref_mul_hi(t, x, y) + z; }
TERNARY(mad_sat) {
  if (t.is_signed) return ref_saturate(t, x * y + z);
  ref_uwide sum = (ref_uwide)x * (ref_uwide)y + (ref_uwide)z;
  return sum > (ref_uwide)highest(t) ? highest(t) : (ref_wide)sum;
}
TERNARY(bitselect) { return (x & ~z) | (y & z); }
TERNARY(select_nonzero) { return z ? y : x; }
TERNARY(select_top_bit) { return z >> (t.bits - 1) & 1 ? y : x; }
TERNARY(bitfield_extract_unsigned) { return low_bits(field_size(t, z), x >> field_size(t, y)); }
TERNARY(bitfield_extract_signed) {
  ref_wide sign = ((ref_wide)1 << field_size(t, z)) >> 1;
  return (ref_bitfield_extract_unsigned(t, x, y, z) ^ sign) - sign;
}
INLINE ref_wide ref_bitfield_insert(ref_type t, ref_wide base, ref_wide insert, ref_wide offset, ref_wide count) {
  int shift = field_size(t, offset);
  uint64_t mask = (uint64_t)((ref_uwide)low_bits(field_size(t, count), -1) << shift);
  return ref_bitselect(t, base, (uint64_t)((ref_uwide)insert << shift), mask);
}

#include "operators.h"
UNARY(increment) { return x + 1; }
UNARY(decrement) { return x - 1; }
UNARY(bit_not) { return ~x; }
BINARY(divide) { return !y ? 0 : t.bits < 64 ? (int64_t)x / (int64_t)y : x / y; }
BINARY(modulo) { return x - ref_divide(t, x, y) * y; }
BINARY(bit_and) { return x & y; }
BINARY(bit_or) { return x | y; }
BINARY(bit_xor) { return x ^ y; }
BINARY(shift_left) { return (uint64_t)x << (y & (t.bits - 1)); }
BINARY(shift_right) { return x >> (y & (t.bits - 1)); }

#undef UNARY
#undef BINARY
#undef TERNARY
