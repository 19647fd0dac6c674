/* Finds the texels of a read, and their values. The screen and the host emulator share it. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "images/image.h"

#define BORDER -1

static inline double from_half(uint32_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double size = exponent == 31 ? (fraction ? NAN : INFINITY) : ldexp(fraction + 1024 * !!exponent, exponent + !exponent - 25);
  return bits >> 15 ? -size : size;
}

/* The number that a channel holds, before it is normalized. */
static inline double held(const struct format *f, const unsigned char *texel, int lane) {
  int bits = f->bits[lane], first = f->offset[lane] / 8;
  uint64_t word = 0;
  memcpy(&word, texel + first, f->size - first < 8 ? f->size - first : 8);
  uint32_t code = word >> f->offset[lane] % 8 & ((1ull << bits) - 1);
  float single;
  memcpy(&single, &code, sizeof single);
  if (f->kind == FLOATING) return bits == 16 ? from_half(code) : single;
  return (f->kind == SNORM || f->kind == SIGNED) && code >> (bits - 1) ? code - ldexp(1, bits) : code;
}

static inline double top_code(const struct format *f, int lane) {
  return ldexp(1, f->bits[lane] - (f->kind == SNORM || f->kind == SIGNED)) - 1;
}

static inline double normalized(const struct format *f, int lane, double code) {
  double c = fmin(fmax(code / top_code(f, lane), -(f->kind == SNORM)), 1);
  return !f->srgb || lane == 3 ? c : c <= 0.04045 ? c / 12.92 : pow((c + 0.055) / 1.055, 2.4);
}

static inline double value_of(const struct format *f, const unsigned char *texel, int lane) {
  if (!texel) return f->border[lane];
  if (!f->bits[lane]) return f->missing[lane];
  return f->kind == UNORM || f->kind == SNORM ? normalized(f, lane, held(f, texel, lane)) : held(f, texel, lane);
}

static inline long addressed(const struct reading *r, int axis, double whole) {
  double size = r->extent[axis];
  if (axis < r->axes && r->addressing == CLAMP && (whole < 0 || whole >= size)) return BORDER;
  if (axis < r->axes && r->addressing == REPEAT) return whole - size * floor(whole / size);
  if (axis < r->axes && r->addressing == MIRRORED_REPEAT) {
    double place = whole - 2 * size * floor(whole / (2 * size));
    return place < size ? place : 2 * size - 1 - place;
  }
  return fmin(fmax(whole, 0), size - 1);
}

/* Along each axis a read has two indexes: its two neighbours if it filters there, and otherwise its two choices. */
static inline void locate(const struct reading *r, const double *coordinates, long index[3][2], double weight[3]) {
  for (int axis = 0; axis < 3; axis++)
    for (int side = 0; side < 2; side++) {
      double u = coordinates[axis] * (r->normalized && axis < r->axes ? r->extent[axis] : 1);
      double moved = u + (side ? r->slack : -r->slack);
      weight[axis] = u - 0.5 - floor(u - 0.5);
      index[axis][side] = addressed(r, axis, axis >= r->axes ? rint(moved) : r->linear ? floor(u - 0.5) + side : floor(moved));
    }
}

static inline const unsigned char *corner_of(const struct format *f, const struct reading *r, const unsigned char *texels,
                                      long index[3][2], int corner) {
  long x = index[0][corner & 1], y = index[1][corner >> 1 & 1], z = index[2][corner >> 2];
  return x == BORDER || y == BORDER || z == BORDER ? NULL : texels + ((z * r->extent[1] + y) * r->extent[0] + x) * f->size;
}

static inline double filtered(const struct format *f, const struct reading *r, const unsigned char *texels, long index[3][2],
                       const double *weight, int layer, int lane) {
  double sum = 0;
  for (int corner = 0; corner < 1 << r->axes; corner++) {
    double share = 1;
    for (int axis = 0; axis < r->axes; axis++) share *= corner >> axis & 1 ? weight[axis] : 1 - weight[axis];
    sum += share * value_of(f, corner_of(f, r, texels, index, corner | layer << r->axes), lane);
  }
  return sum;
}

/* What the linear filter may be off by, beyond its share of the largest texel. */
static inline double filter_step(const struct format *f, int lane) {
  return !f->bits[lane] ? 0 : f->kind == FLOATING ? 0x1p-14 : 1 / top_code(f, lane);
}
