/* The image built-ins. An image is its texels, and a sampler points to the bits of its CLK_ constants. */
#include "images/texels.h"

static const struct image *image_of(const void *operand) {
  for (unsigned i = 0; i < dt_launch.argument_count; i++)
    if (dt_launch.arguments[i] == *(char *const *)operand) return dt_launch.images[i];
  dt_fail(DT_UNDEFINED, "uses an image that is none of its arguments");
}

static const uint32_t *literal_sampler(uint32_t bits) {
  static uint32_t all[64];
  all[bits % 64] = bits;
  return &all[bits % 64];
}

/* `kind` is that of the function: FLOATING for read_imagef and read_imageh. */
static void check_kind(const struct format *f, enum kind kind) {
  UNDEFINED_IF(kind != (f->kind == UNORM || f->kind == SNORM ? FLOATING : f->kind), "uses an image with a function of another type");
}

static int is_denormal(const struct format *f, int lane, double value) {
  return f->kind == FLOATING && value && fabs(value) < (f->bits[lane] == 16 ? 0x1p-14 : 0x1p-126);
}

static void check_place(const struct reading *r, const double *at, int has_sampler) {
  for (int axis = 0; axis < r->axes + r->layered; axis++) {
    double u = at[axis] * (r->normalized && axis < r->axes ? r->extent[axis] : 1), margin = r->linear / 2.0;
    int is_addressed = has_sampler && (r->addressing != NONE || axis == r->axes);
    UNDEFINED_IF(!isfinite(u), "reads an image at an infinity or a NaN");
    UNDEFINED_IF(!is_addressed && (u < margin || u + margin > r->extent[axis] || u == r->extent[axis]), "reaches outside an image");
    OPEN_IF(fabs(u) >= (r->slack ? 0x1p16 : 0x1p31) || (u && fabs(at[axis]) < 0x1p-126));
    OPEN_IF(!is_addressed && r->slack && (u < margin + r->slack || u + margin + r->slack >= r->extent[axis]));
  }
}

/* The largest magnitude among the texels that a filter with imprecise coordinates may touch. */
static double largest_nearby(const struct format *f, const struct reading *r, const unsigned char *texels, const double *at,
                             int lane) {
  double largest = 0, moved[3], weight[3];
  long index[3][2];
  for (int way = 0; way < 64; way++) {
    for (int axis = 0; axis < 3; axis++)
      moved[axis] = at[axis] + (way >> axis & 1 ? r->slack : -r->slack) / (r->normalized && axis < r->axes ? r->extent[axis] : 1);
    locate(r, moved, index, weight);
    largest = maximum(largest, fabs(value_of(f, corner_of(f, r, texels, index, way >> 3), lane)));
  }
  return largest;
}

/* `size` is that of a lane of the result. */
static void read_image(const void *operand, const uint32_t *sampler, const double *at, int integers, enum kind kind, int size,
                       double *color) {
  const struct image *image = image_of(operand);
  const struct format *f = &image->format;
  const unsigned char *texels = *(const unsigned char *const *)operand;
  struct reading r = image->reading;
  uint32_t bits = sampler ? *sampler : 0;
  r.normalized = bits & 1, r.addressing = bits >> 1 & 7, r.linear = bits >> 5 & 1;
  r.slack *= r.normalized || r.linear;
  check_kind(f, kind);
  UNDEFINED_IF((integers && r.slack) || (r.linear && kind != FLOATING) || (r.addressing >= REPEAT && !r.normalized),
               "reads an image with a sampler that does not suit the call");
  check_place(&r, at, sampler != NULL);
  long index[3][2];
  double weight[3];
  locate(&r, at, index, weight);
  const unsigned char *first = corner_of(f, &r, texels, index, 0);
  for (int corner = 0; corner < (r.linear ? 8 : 1); corner++) {
    const unsigned char *texel = corner_of(f, &r, texels, index, corner);
    if (texel) dt_access((const char *)texel, f->size, 1, DT_READ, 1);
  }
  for (int axis = r.linear ? r.axes : 0; axis < 3; axis++) OPEN_IF(index[axis][0] != index[axis][1]);
  for (int lane = 0; lane < f->lanes; lane++) {
    double value = r.linear ? filtered(f, &r, texels, index, weight, 0, lane) : value_of(f, first, lane);
    double largest = (EXPLORING || NOISY) && r.linear ? largest_nearby(f, &r, texels, at, lane) : 0;
    OPEN_IF(is_denormal(f, lane, value) || !(largest < 0x1p126) || (r.linear && EMBEDDED && f->kind == FLOATING));
    if (kind != FLOATING) color[lane] = value;
    else if (r.linear) color[lane] = AROUND(size, value, r.filter_share * largest + filter_step(f, lane));
    else color[lane] = WITHIN(size, value, f->kind == FLOATING || value == (int)value ? 0 : 1.5 + EMBEDDED / 2.0);
  }
}

static uint32_t stored(const struct format *f, int lane, double value) {
  double top = top_code(f, lane), bottom = f->kind == UNORM || f->kind == UNSIGNED ? 0 : -top - 1;
  OPEN_IF(is_denormal(f, lane, value) || (f->kind == SNORM && value < -1));
  if (f->kind == FLOATING && f->bits[lane] == 16) {
    double nearest = real_round_rte(REF_HALF, value), truncated = real_round_rtz(REF_HALF, value);
    OPEN_IF(isinf(nearest) != isinf(truncated));
    return half_bits(isfinite(nearest) ? BETWEEN(2, nearest, fmin(nearest, truncated), fmax(nearest, truncated)) : nearest);
  }
  if (f->kind == FLOATING) return (union { float value; uint32_t bits; }){value}.bits;
  if (f->kind == UNORM || f->kind == SNORM) {
    double scaled = isnan(value) ? 0 : fmin(fmax(value * top, bottom), top);
    value = rint(fabs(scaled - rint(scaled)) > 0.99 - f->write_steps ? AROUND(8, scaled, f->write_steps - 0.49) : scaled);
  }
  return (int64_t)fmin(fmax(value, bottom), top);
}

static void write_image(const void *operand, const double *at, enum kind kind, const double *color) {
  const struct image *image = image_of(operand);
  const struct format *f = &image->format;
  const long *extent = image->reading.extent;
  check_kind(f, kind);
  struct reading r = image->reading;
  r.slack = 0;
  check_place(&r, at, 0);
  char *texel = *(char *const *)operand + (long)((at[2] * extent[1] + at[1]) * extent[0] + at[0]) * f->size;
  dt_access(texel, f->size, 1, DT_WRITE, 1);
  for (int lane = f->lanes; lane--;) {
    if (!f->bits[lane]) continue;
    OPEN_IF(f->bits[0] && f->offset[lane] == f->offset[0] && DIFFERENT(color[lane], color[0])); /* intensity or luminance */
    uint32_t code = stored(f, lane, color[lane]);
    memcpy(texel + f->offset[lane] / 8, &code, f->bits[lane] / 8);
  }
}
