/* Each reference is written once. Its first argument describes the OpenCL type that it works for, and is a
   constant at every call, so the compiler specialises it. */
#pragma once
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef INLINE
#define INLINE static inline __attribute__((always_inline))
#endif

typedef struct { int bits, is_signed, precision, min_exponent, max_exponent; } ref_type;

#define REF_CHAR ((ref_type){8, 1, 0, 0, 0})
#define REF_UCHAR ((ref_type){8, 0, 0, 0, 0})
#define REF_SHORT ((ref_type){16, 1, 0, 0, 0})
#define REF_USHORT ((ref_type){16, 0, 0, 0, 0})
#define REF_INT ((ref_type){32, 1, 0, 0, 0})
#define REF_UINT ((ref_type){32, 0, 0, 0, 0})
#define REF_LONG ((ref_type){64, 1, 0, 0, 0})
#define REF_ULONG ((ref_type){64, 0, 0, 0, 0})
#define REF_HALF ((ref_type){16, 1, 11, -14, 15})
#define REF_FLOAT ((ref_type){32, 1, 24, -126, 127})
#define REF_DOUBLE ((ref_type){64, 1, 53, -1022, 1023})

/* Holds every value of every integer type, and the sum of two. */
typedef __int128 ref_wide;

INLINE ref_wide lowest(ref_type t) { return t.is_signed ? -((ref_wide)1 << (t.bits - 1)) : 0; }
INLINE ref_wide highest(ref_type t) { return ((ref_wide)1 << (t.bits - t.is_signed)) - 1; }

INLINE uint64_t double_bits(double x) { uint64_t bits; memcpy(&bits, &x, 8); return bits; }
INLINE double bits_double(uint64_t bits) { double x; memcpy(&x, &bits, 8); return x; }

INLINE double half_value(uint16_t half) {
  uint64_t magnitude = half & 0x7fff, sign = (uint64_t)(half >> 15) << 63;
  double normal = bits_double((magnitude << 42) + ((magnitude >= 0x7c00 ? 0x7e0ull : 0x3f0ull) << 52));
  return bits_double(sign | double_bits(magnitude < 0x400 ? (int)(half & 0x3ff) * 0x1p-24 : normal));
}

/* The distance between neighbouring values of type t in the binade of x, which has no upper limit. */
INLINE double spacing(ref_type t, double x) {
  double binade = bits_double(double_bits(x) & 0x7ff0000000000000), least = ldexp(1, t.min_exponent);
  return (binade > least ? binade : least) * ldexp(1, 1 - t.precision);
}

INLINE long double spacingl(ref_type t, long double x) {
  int exponent = x != 0 && isfinite(x) ? ilogbl(x) : t.min_exponent;
  return ldexpl(1, (exponent > t.min_exponent ? exponent : t.min_exponent) + 1 - t.precision);
}

INLINE double largest(ref_type t) { return ldexp(2 - ldexp(1, 1 - t.precision), t.max_exponent); }
