/* Compares device results with a reference. It may suspect a result that is right, which the exact judge then
   clears, but never passes one that is wrong.

   A vectorised test passes nearly every lane. Those that it does not are judged one by one, under all the rules. */
#include <fenv.h>
#include "builtins/math.h"
#include "builtins/screen_api.h"

#define BLOCK 512 /* lanes at a time, so that the work stays in the first-level cache */
#define INACCURATE_WITHIN 64 /* times the bound; further off is plain wrong */
#define JUST_BELOW (1 - 0x1p-40) /* takes a power of two, give or take the reference's error, into the binade below */

/* Runs the statement with `type` a constant, so that it compiles to a tight loop for each floating type. */
#define FOR_FLOATING(t, statement) \
  if ((t).bits == 32) { const ref_type type = REF_FLOAT; statement; } \
  else if ((t).bits == 64) { const ref_type type = REF_DOUBLE; statement; } \
  else { const ref_type type = REF_HALF; statement; }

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

#include "builtins/screen_lane.h"

typedef struct {
  union { double plain[BLOCK]; long double extended[BLOCK]; } reference;
  double nearest[BLOCK], unit[BLOCK], residual[BLOCK]; /* the reference is nearest + residual * unit */
  union { float value[BLOCK]; int32_t order[BLOCK]; } error;
  uint64_t judged_bits[BLOCK]; /* widths tend to agree, so a lane's last verdict is kept */
  verdict judged[BLOCK];
  uint8_t has_verdict[BLOCK];
} workspace;

/* A unit of zero admits only the nearest value, and so leaves every edge case to `judge_lane`. */
static void prepare(const rule *r, size_t n, const void *const *operands, const double *allowance, workspace *restrict w) {
  if (r->extended && !r->quick)
    for (size_t i = 0; i < n; i++) {
      long double exact = w->reference.extended[i];
      w->nearest[i] = r->result.bits == 64 ? (double)exact : (double)real_round_rtel(r->result, exact);
      w->unit[i] = unit_of(r->result, w->nearest[i]);
      w->residual[i] = fabs(w->nearest[i]) < INFINITY ? (double)((exact - w->nearest[i]) / w->unit[i]) : 0;
    }
  else
    FOR_FLOATING(r->result, for (size_t i = 0; i < n; i++) {
      double exact = w->reference.plain[i]; double nearest = rounded(type, exact); double unit = unit_of(type, exact);
      w->nearest[i] = nearest;
      w->unit[i] = unit;
      w->residual[i] = fabs(nearest) < INFINITY ? (exact - nearest) / unit : 0;
    })
  if (r->ulps == 0) {
    memset(w->unit, 0, sizeof w->unit);
    memset(w->residual, 0, sizeof w->residual);
  }
  for (size_t i = 0; allowance && i < n; i++)
    if (allowance[i] > r->ulps * w->unit[i]) {
      w->residual[i] *= w->unit[i] / (allowance[i] / r->ulps);
      w->unit[i] = allowance[i] / r->ulps;
    }
  if (r->loose || r->ulps == 0) return;
  for (size_t i = 0; i < n; i++) w->unit[i] = w->nearest[i] == 0 ? 0 : w->unit[i];
  for (int j = 0; j < r->operand_count; j++) {
    double one = j == 0 && r->pins_one;
    const void *operand = operands[j];
    if (!r->operands[j].precision)
      for (size_t i = 0; i < n; i++) w->unit[i] = bits_at(r->operands[j], operand, i) ? w->unit[i] : 0;
    else
      FOR_FLOATING(r->operands[j], for (size_t i = 0; i < n; i++) {
        double x = value_at(type, operand, i);
        w->unit[i] = (x != 0) & (x != one) & (fabs(x) < INFINITY) ? w->unit[i] : 0;
      })
  }
}

/* Fills in each lane's error, which is infinite where the lane needs a closer look, and returns the greatest. */
static float measure(const rule *r, size_t n, const void *actual, const uint8_t *defined, workspace *restrict w) {
  double bound = r->ulps < DBL_MAX ? r->ulps - !!r->quick : DBL_MAX;
  if (!r->result.precision)
    for (size_t i = 0; i < n; i++)
      w->error.value[i] = bits_at(r->result, actual, i) == bits_at(r->result, &w->reference, i) ? 0 : INFINITY;
  else
    FOR_FLOATING(r->result, for (size_t i = 0; i < n; i++) {
      double value = value_at(type, actual, i); double nearest = w->nearest[i]; double residual = w->residual[i];
      double error = fabs((value - nearest) / w->unit[i] - residual);
      error = error <= bound ? error : INFINITY;
      error = double_bits(value) == double_bits(nearest) ? fabs(residual) : error;
      w->error.value[i] = (value != value) & (nearest != nearest) ? 0 : error;
    })
  for (size_t i = 0; defined && i < n; i++) w->error.value[i] = defined[i] ? w->error.value[i] : 0;
  union { int32_t order; float value; } worst = {0};
  for (size_t i = 0; i < n; i++) worst.order = w->error.order[i] > worst.order ? w->error.order[i] : worst.order;
  return worst.value;
}

/* Results come from main memory in more streams than the processor follows by itself. */
INLINE void prefetch(const char *start, size_t size) {
  for (size_t line = 0; line < size; line += 64) __builtin_prefetch(start + line, 0, 2);
}

void screen(const rule *r, size_t count, const void *const *all_operands, const uint8_t *defined,
            const double *allowance, int column_count, column *columns, float *errors) {
  workspace w;
  size_t size = r->result.bits / 8;
  for (size_t start = 0; start < count; start += BLOCK) {
    size_t n = count - start < BLOCK ? count - start : BLOCK, worst_lane = 0;
    float *restrict lane_errors = memset(errors + start, 0, n * sizeof *errors), worst = 0;
    if (defined && !memchr(defined + start, 1, n)) continue;
    const void *operands[8], *passed = r->result.precision ? NULL : &w.reference;
    for (int j = 0; j < r->operand_count; j++) operands[j] = (char *)all_operands[j] + start * (r->operands[j].bits / 8);
    (r->quick ? r->quick : r->references[0])(n, operands, &w.reference);
    if (r->result.precision) prepare(r, n, operands, allowance ? allowance + start : NULL, &w);
    memset(w.has_verdict, 0, sizeof w.has_verdict);

    for (column *c = columns; c < columns + column_count; c++) {
      const void *actual = (char *)c->actual + start * size;
      prefetch((char *)actual + BLOCK * size, BLOCK * size);
      if (!passed || memcmp(actual, passed, n * size)) {
        size_t failures_before = c->failures;
        worst = measure(r, n, actual, defined ? defined + start : NULL, &w);
        if (worst == INFINITY) {
          worst = 0;
          for (size_t i = 0; i < n; i++) {
            if (w.error.value[i] == INFINITY) {
              uint64_t bits = bits_at(r->result, actual, i);
              if (!w.has_verdict[i] || w.judged_bits[i] != bits)
                w.judged[i] = judge_lane(r, operands, i, bits, allowance ? allowance[start + i] : 0);
              w.has_verdict[i] = 1, w.judged_bits[i] = bits;
              w.error.value[i] = w.judged[i].class ? 0 : w.judged[i].error;
              if (w.judged[i].class) {
                if (!c->failures++) memset(c->classes, PASS, count);
                c->classes[start + i] = w.judged[i].class;
                lane_errors[i] = -w.judged[i].error;
              }
            }
            worst = w.error.value[i] > worst ? w.error.value[i] : worst;
          }
        }
        for (size_t i = 0; i < n; i++)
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
