/* Compares device results with a reference. It may suspect a result that is right, which the exact judge then
   clears, but never passes one that is wrong.

   A vectorised test passes nearly every lane. Those that it does not are judged one by one, under all the rules. */
#include <fenv.h>
#include "builtins/math.h"
#include "builtins/screen_api.h"

#define INACCURATE_WITHIN 64 /* times the bound; further off is plain wrong */
#define JUST_BELOW (1 - 0x1p-40) /* a factor that moves a near power of two into the binade below it */
#define ONLY_NEAREST 0.499f /* a limit in ulp that only the nearest value meets */
#define NEGLIGIBLE 0x1p-30 /* a smaller error counts as 0, because denormal arithmetic is slow */

/* Runs the statement with `type` a constant, so that it compiles to a tight loop for each floating type. */
#define FOR_FLOATING(t, statement) \
  if ((t).bits == 32) { const ref_type type = REF_FLOAT; statement; } \
  else if ((t).bits == 64) { const ref_type type = REF_DOUBLE; statement; } \
  else { const ref_type type = REF_HALF; statement; }

/* Likewise with `word` an unsigned type of the same size. */
#define FOR_UNSIGNED(t, statement) \
  if ((t).bits == 32) { typedef uint32_t word; statement; } \
  else if ((t).bits == 64) { typedef uint64_t word; statement; } \
  else if ((t).bits == 16) { typedef uint16_t word; statement; } \
  else { typedef uint8_t word; statement; }

INLINE double value_at(ref_type t, const void *array, size_t i) {
  return t.bits == 16 ? half_value(((uint16_t *)array)[i]) : t.bits == 32 ? ((float *)array)[i] : ((double *)array)[i];
}

INLINE uint64_t bits_at(ref_type t, const void *array, size_t i) {
  return t.bits == 8 ? ((uint8_t *)array)[i] : t.bits == 16 ? ((uint16_t *)array)[i]
       : t.bits == 32 ? ((uint32_t *)array)[i] : ((uint64_t *)array)[i];
}

/* Some processors take a hundred times longer over a conversion that underflows. */
INLINE double rounded(ref_type t, double x) {
  return t.bits == 32 ? (float)(fabs(x) < 0x1p-151 ? copysign(0, x) : x) : real_round_rte(t, x);
}

INLINE double unit_of(ref_type t, double x) {
  double below = fabs(x) * JUST_BELOW;
  return spacing(t, below < largest(t) ? below : largest(t));
}

#include "builtins/screen_float.h"
#include "builtins/screen_lane.h"

typedef struct {
  union { double plain[BLOCK]; long double extended[BLOCK]; } reference;
  double nearest[BLOCK], residual[BLOCK]; /* an extended reference is nearest + residual * unit */
  float limit[BLOCK];                     /* the error, in ulp, up to which a lane needs no closer look */
  places places;
  union { float value[BLOCK]; int32_t order[BLOCK]; } error;
  uint64_t judged_bits[BLOCK]; /* widths tend to agree, so a lane's last verdict is kept */
  verdict judged[BLOCK];
  uint8_t has_verdict[BLOCK];
} workspace;

/* Returns the references as doubles. */
static const double *narrowed(const rule *r, size_t n, workspace *restrict w) {
  if (!r->extended || r->quick) return w->reference.plain;
  for (size_t i = 0; i < n; i++) {
    long double exact = w->reference.extended[i];
    double nearest = w->nearest[i] = r->result.bits == 64 ? (double)exact : (double)real_round_rtel(r->result, exact);
    w->residual[i] = fabs(nearest) < INFINITY ? (double)((exact - nearest) / unit_of(r->result, nearest)) : 0;
  }
  return w->nearest;
}

/* At an edge case the result may be prescribed, so any value but the nearest goes to `judge_lane`. */
static void set_limits(const rule *r, size_t n, const void *const *operands, workspace *restrict w) {
  float bound = r->ulps < FLT_MAX ? nextafterf(r->ulps - !!r->quick, 0) : FLT_MAX;
  for (size_t i = 0; i < n; i++) w->limit[i] = bound;
  for (int j = 0; !r->loose && j < r->operand_count; j++) {
    ref_type t = r->operands[j];
    uint64_t magnitude = -1ull >> (64 - t.bits) >> !!t.precision;
    uint64_t infinity = t.precision ? magnitude >> (t.precision - 1) << (t.precision - 1) : 0;
    uint64_t one = j == 0 && r->one_is_edge ? infinity >> 1 & infinity : 0;
    FOR_UNSIGNED(t, for (size_t i = 0; i < n; i++) {
      word bits = ((const word *)operands[j])[i];
      word above_zero = (bits & (word)magnitude) - 1;
      w->limit[i] = (above_zero < (word)(infinity - 1)) & (bits != (word)one) ? w->limit[i] : ONLY_NEAREST;
    })
  }
}

/* The error in ulp, or infinity if it is over the limit. It multiplies, since dividing would double the time. */
INLINE float bounded_error(ref_type t, double value, double exact, double residual, float limit, double allowance,
                           int loose) {
  double size = fabs(exact) * JUST_BELOW, least = ldexp(1, t.min_exponent);
  size = size < largest(t) ? size > least ? size : least : largest(t);
  double twice_inverse = bits_double(~double_bits(size) & 0x7ff0000000000000); /* of its binade */
  double error = fabs((value - exact) * twice_inverse * ldexp(1, t.precision - 2) - residual);
  int alike = (int64_t)(double_bits(value) ^ double_bits(exact)) >= 0;
  int within = (error <= limit) | ((fabs(value - exact) <= allowance) & (limit != ONLY_NEAREST));
  double overflow = t.bits == 64 ? INFINITY : largest(t) + ldexp(1, t.max_exponent - t.precision);
  int infinite = (fabs(value) == INFINITY) & (fabs(exact) >= overflow) & alike;
  within &= loose | (alike & ((exact != 0) | (value == 0)));
  error = error < NEGLIGIBLE ? 0 : error < FLT_MAX ? error : FLT_MAX;
  return infinite | ((value != value) & (exact != exact)) ? 0 : within ? error : INFINITY;
}

/* The error of a result that has no tolerance: 0 or infinity. */
INLINE float exact_error(ref_type t, double value, double exact) {
  int same = double_bits(value) == double_bits(rounded(t, exact));
  return same | ((value != value) & (exact != exact)) ? 0 : INFINITY;
}

/* Whether the faster code of screen_float.h applies. */
INLINE int measures_in_integers(const rule *r, const double *allowance) {
  return r->result.precision == 24 && r->ulps > 0 && !r->extended && !allowance;
}

/* Fills in each lane's error, which is infinite where the lane needs a closer look, and returns the greatest. */
static float measure(const rule *r, size_t n, const void *actual, const double *exact, const double *allowance,
                     const uint8_t *defined, const uint8_t *pinned, workspace *restrict w) {
  int loose = r->loose;
  uint64_t required = r->required_bits;
  if (required)
    FOR_UNSIGNED(r->result, for (size_t i = 0; i < n; i++) {
      w->error.value[i] = ~((const word *)actual)[i] & (word)required ? INFINITY : 0;
    })
  else if (!r->result.precision)
    FOR_UNSIGNED(r->result, for (size_t i = 0; i < n; i++) {
      w->error.value[i] = ((const word *)actual)[i] == ((const word *)&w->reference)[i] ? 0 : INFINITY;
    })
  else if (r->ulps == 0)
    FOR_FLOATING(r->result, for (size_t i = 0; i < n; i++) {
      w->error.value[i] = exact_error(type, value_at(type, actual, i), exact[i]);
    })
  else if (measures_in_integers(r, allowance))
    measure_floats(n, actual, &w->places, w->limit, w->error.value);
  else if (allowance || exact == w->nearest || r->result.bits == 16)
    FOR_FLOATING(r->result, for (size_t i = 0; i < n; i++) {
      double residual = exact == w->nearest ? w->residual[i] : 0;
      w->error.value[i] = bounded_error(type, value_at(type, actual, i), exact[i], residual, w->limit[i],
                                        allowance ? allowance[i] : -1, loose);
    })
  else
    for (size_t i = 0; i < n; i++)
      w->error.value[i] = bounded_error(REF_DOUBLE, ((const double *)actual)[i], exact[i], 0, w->limit[i], -1, loose);
  if (pinned && memchr(pinned, 1, n)) {
    FOR_FLOATING(r->result, for (size_t i = 0; i < n; i++) {
      float error = exact_error(type, value_at(type, actual, i), exact[i]);
      w->error.value[i] = pinned[i] ? error : w->error.value[i];
    })
  }
  for (size_t i = 0; defined && i < n; i++) w->error.value[i] = defined[i] ? w->error.value[i] : 0;
  union { int32_t order; float value; } worst = {0};
  for (size_t i = 0; i < n; i++) worst.order = w->error.order[i] > worst.order ? w->error.order[i] : worst.order;
  return worst.value;
}

/* Results come from main memory in more streams than the processor follows by itself. */
INLINE void prefetch(const char *start, size_t size) {
  for (size_t line = 0; line < size; line += 64) __builtin_prefetch(start + line, 0, 2);
}

void screen(const rule *r, size_t count, const void *const *all_operands, uint32_t first, const uint8_t *defined,
            const uint8_t *pinned, const double *allowance, int column_count, column *columns, float *errors, int coarse) {
  workspace w;
  uint32_t counted[BLOCK];
  size_t size = r->result.bits / 8;
  for (size_t start = 0; start < count; start += BLOCK) {
    size_t n = count - start < BLOCK ? count - start : BLOCK, worst_lane = 0;
    float *restrict lane_errors = errors + (coarse ? start / BLOCK : start), worst = 0;
    memset(lane_errors, 0, (coarse ? 1 : n) * sizeof *errors);
    if (defined && !memchr(defined + start, 1, n)) continue;
    const void *operands[8] = {counted}, *passed = r->result.precision ? NULL : &w.reference;
    if (all_operands)
      for (int j = 0; j < r->operand_count; j++) operands[j] = (char *)all_operands[j] + start * (r->operands[j].bits / 8);
    else
      for (uint32_t i = 0; i < BLOCK; i++) counted[i] = first + (uint32_t)start + i;
    (r->quick ? r->quick : r->references[0])(n, operands, &w.reference);
    const double *exact = r->result.precision ? narrowed(r, n, &w) : NULL;
    if (r->result.precision && r->ulps > 0) set_limits(r, n, operands, &w);
    if (measures_in_integers(r, allowance)) place(n, exact, &w.places, w.limit);
    memset(w.has_verdict, 0, sizeof w.has_verdict);

    for (column *c = columns; c < columns + column_count; c++) {
      const void *actual = (char *)c->actual + start * size;
      prefetch((char *)actual + BLOCK * size, BLOCK * size);
      if (!passed || memcmp(actual, passed, n * size)) {
        size_t failures_before = c->failures;
        worst = measure(r, n, actual, exact, allowance ? allowance + start : NULL, defined ? defined + start : NULL,
                        pinned ? pinned + start : NULL, &w);
        if (worst == INFINITY) {
          worst = 0;
          for (size_t i = 0; i < n; i++) {
            if (w.error.value[i] == INFINITY) {
              uint64_t bits = bits_at(r->result, actual, i);
              if (!w.has_verdict[i] || w.judged_bits[i] != bits)
                w.judged[i] = judge_lane(r, operands, i, bits, allowance ? allowance[start + i] : 0,
                                         pinned && pinned[start + i]);
              w.has_verdict[i] = 1, w.judged_bits[i] = bits;
              w.error.value[i] = w.judged[i].class ? 0 : w.judged[i].error;
              if (w.judged[i].class) {
                if (!c->failures++) memset(c->classes, PASS, count);
                c->classes[start + i] = w.judged[i].class;
                if (!coarse) lane_errors[i] = -w.judged[i].error;
              }
            }
            worst = w.error.value[i] > worst ? w.error.value[i] : worst;
          }
        }
        if (coarse) *lane_errors = fmaxf(*lane_errors, worst);
        for (size_t i = 0; !coarse && i < n; i++)
          lane_errors[i] = (lane_errors[i] >= 0) & (w.error.value[i] > lane_errors[i]) ? w.error.value[i] : lane_errors[i];
        worst_lane = BLOCK;
        passed = c->failures == failures_before ? actual : NULL;
      }
      if (worst > c->worst) {
        if (worst_lane == BLOCK)
          for (worst_lane = 0; w.error.value[worst_lane] != worst;) worst_lane++;
        c->worst = worst, c->worst_lane = start + worst_lane;
      }
    }
  }
}
