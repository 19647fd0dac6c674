/* Checks what image reads return and what writes store. The exact judge has the last word on what is flagged. */
#include "images/texels.h"
#include "images/screen.h"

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

static double filter_allowance(const struct format *f, const struct reading *r, const unsigned char *texels, int lane) {
  double largest = f->border[lane];
  for (long at = 0; at < r->extent[0] * r->extent[1] * r->extent[2]; at++)
    largest = fmax(largest, fabs(value_of(f, texels + at * f->size, lane)));
  return r->filter_share * largest + filter_step(f, lane);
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
  double top = top_code(f, lane), bottom = f->kind == UNORM || f->kind == UNSIGNED ? 0 : -top - 1;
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
