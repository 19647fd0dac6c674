/* Checks what image reads return and what writes store. The exact judge has the last word on what is flagged. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "images/screen.h"

#define BORDER -1

static double half_value(uint32_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double size = exponent == 31 ? (fraction ? NAN : INFINITY) : ldexp(fraction + 1024 * !!exponent, exponent + !exponent - 25);
  return bits >> 15 ? -size : size;
}

/* The number that a channel holds, before it is normalized. */
static double held(const struct format *f, const unsigned char *texel, int lane) {
  int bits = f->bits[lane], first = f->offset[lane] / 8;
  uint64_t word = 0;
  memcpy(&word, texel + first, f->size - first < 8 ? f->size - first : 8);
  uint32_t code = word >> f->offset[lane] % 8 & ((1ull << bits) - 1);
  float single;
  memcpy(&single, &code, sizeof single);
  if (f->kind == FLOATING) return bits == 16 ? half_value(code) : single;
  return (f->kind == SNORM || f->kind == SIGNED) && code >> (bits - 1) ? code - ldexp(1, bits) : code;
}

static double highest(const struct format *f, int lane) {
  return ldexp(1, f->bits[lane] - (f->kind == SNORM || f->kind == SIGNED)) - 1;
}

static double normalized(const struct format *f, int lane, double code) {
  double c = fmin(fmax(code / highest(f, lane), -(f->kind == SNORM)), 1);
  return !f->srgb || lane == 3 ? c : c <= 0.04045 ? c / 12.92 : pow((c + 0.055) / 1.055, 2.4);
}

static double value_of(const struct format *f, const unsigned char *texel, int lane) {
  if (!texel) return f->border[lane];
  if (!f->bits[lane]) return f->missing[lane];
  return f->kind == UNORM || f->kind == SNORM ? normalized(f, lane, held(f, texel, lane)) : held(f, texel, lane);
}

static int same(double a, double b) { return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b); }

static double ulp(const struct reading *r, double x) {
  int exponent = x ? ilogb(nextafter(x, 0)) : r->min_exponent;
  return ldexp(1, (exponent > r->min_exponent ? exponent : r->min_exponent) - r->precision + 1);
}

static int may_read_as(const struct format *f, const struct reading *r, const unsigned char *texel, int lane, double got) {
  double value = value_of(f, texel, lane);
  if (!texel || !f->bits[lane] || f->kind == SIGNED || f->kind == UNSIGNED) return got == value;
  if (f->kind == FLOATING) {
    double flushed = f->bits[lane] == 32 ? 0x1p-126 : r->flushes_half ? 0x1p-14 : 0;
    return same(value, got) || (value && fabs(value) < flushed && got == 0);
  }
  double code = held(f, texel, lane), steps = f->srgb && lane < 3 ? 0.5 : f->read_steps;
  if (!steps && (value == 0 || fabs(value) == 1)) return got == value;
  double low = normalized(f, lane, code - steps), high = normalized(f, lane, code + steps);
  return got >= low - r->ulps * ulp(r, low) && got <= high + r->ulps * ulp(r, high);
}

static long addressed(const struct reading *r, int axis, double whole) {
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
static void locate(const struct reading *r, const double *coordinates, long index[3][2], double weight[3]) {
  for (int axis = 0; axis < 3; axis++)
    for (int side = 0; side < 2; side++) {
      double u = coordinates[axis] * (r->normalized && axis < r->axes ? r->extent[axis] : 1);
      double moved = u + (side ? r->slack : -r->slack);
      weight[axis] = u - 0.5 - floor(u - 0.5);
      index[axis][side] = addressed(r, axis, axis >= r->axes ? rint(moved) : r->linear ? floor(u - 0.5) + side : floor(moved));
    }
}

static const unsigned char *corner_of(const struct format *f, const struct reading *r, const unsigned char *texels,
                                      long index[3][2], int corner) {
  long x = index[0][corner & 1], y = index[1][corner >> 1 & 1], z = index[2][corner >> 2];
  return x == BORDER || y == BORDER || z == BORDER ? NULL : texels + ((z * r->extent[1] + y) * r->extent[0] + x) * f->size;
}

static double filtered(const struct format *f, const struct reading *r, const unsigned char *texels, long index[3][2],
                       const double *weight, int layer, int lane) {
  double sum = 0;
  for (int corner = 0; corner < 1 << r->axes; corner++) {
    double share = 1;
    for (int axis = 0; axis < r->axes; axis++) share *= corner >> axis & 1 ? weight[axis] : 1 - weight[axis];
    sum += share * value_of(f, corner_of(f, r, texels, index, corner | layer << r->axes), lane);
  }
  return sum;
}

static double filter_allowance(const struct format *f, const struct reading *r, const unsigned char *texels, int lane) {
  double largest = f->border[lane];
  for (long at = 0; at < r->extent[0] * r->extent[1] * r->extent[2]; at++)
    largest = fmax(largest, fabs(value_of(f, texels + at * f->size, lane)));
  return r->filter_share * largest + (!f->bits[lane] ? 0 : f->kind == FLOATING ? 0x1p-14 : 1 / highest(f, lane));
}

void screen_reads(const struct format *f, const struct reading *r, const unsigned char *texels, long count,
                  const double *coordinates, const double *results, unsigned char *wrong) {
  for (int lane = 0; lane < f->lanes; lane++) {
    double allowance = r->linear ? filter_allowance(f, r, texels, lane) : 0;
    for (long i = 0; i < count; i++) {
      long index[3][2];
      double weight[3], got = results[i * f->lanes + lane];
      int allowed = 0;
      locate(r, coordinates + 3 * i, index, weight);
      for (int choice = 0; choice < (r->linear ? 1 + r->layered : r->slack ? 8 : 1) && !allowed; choice++)
        allowed = r->linear ? fabs(got - filtered(f, r, texels, index, weight, choice, lane)) <= allowance
                            : may_read_as(f, r, corner_of(f, r, texels, index, choice), lane, got);
      wrong[i] |= !allowed;
    }
  }
}

static int may_store_as_half(double color, double got) {
  if (!isfinite(color) || !color) return same(color, got);
  double step = ldexp(1, (ilogb(color) > -14 ? ilogb(color) : -14) - 10), size = fabs(color);
  double down = fmin(trunc(size / step) * step, 65504), nearest = rint(size / step) * step;
  return (down < 0x1p-14 && got == 0) || same(copysign(down, color), got) ||
         same(copysign(nearest > 65504 ? INFINITY : nearest, color), got);
}

static int may_store_as(const struct format *f, int lane, double color, double got) {
  if (f->kind == FLOATING && f->bits[lane] == 16) return may_store_as_half(color, got);
  if (f->kind == FLOATING) return same(color, got) || (color && fabs(color) < 0x1p-126 && got == 0);
  double top = highest(f, lane), bottom = f->kind == UNORM || f->kind == UNSIGNED ? 0 : -top - 1;
  if (f->kind == SIGNED || f->kind == UNSIGNED) return got == fmin(fmax(color, bottom), top);
  if (f->srgb && lane < 3) color = color >= 0.0031308 ? 1.055 * pow(color, 1 / 2.4) - 0.055 : 12.92 * color;
  double scaled = isnan(color) ? 0 : fmin(fmax(color * top, bottom), top);
  return fabs(got - scaled) < f->write_steps || (scaled < -top && got == -top);
}

void screen_writes(const struct format *f, long count, const double *colors, const unsigned char *stored,
                   unsigned char *wrong) {
  for (long i = 0; i < count; i++)
    for (int lane = 0; lane < f->lanes; lane++)
      wrong[i] |= f->bits[lane] && !may_store_as(f, lane, colors[i * f->lanes + lane], held(f, stored + i * f->size, lane));
}
