/* The interface of screen.c. cffi reads this file too, so it has no directives. */

/* Writes a result for each of `count` lanes: in its own type if that is an integer, otherwise as a double, or as a
   long double where the rule says `extended`. */
typedef void (*reference)(size_t count, const void *const *operands, void *results);

typedef struct {
  ref_type result, operands[8];
  int operand_count, flush_operand[8], flush_result;
  int reference_count; /* agreeing with any one is enough, and the first is the likeliest */
  reference references[4];
  int extended;
  reference quick; /* if not null, a faster reference, within 1 ulp of double, for the first pass */
  double ulps;     /* 0 for correctly rounded; the caller has taken off the reference's own error */
  int loose;       /* a zero, an infinity or a NaN as an operand does not take the tolerance away */
  int either_zero; /* an exact zero may have either sign */
  int plus_zero;   /* +0 is allowed where the result is -0 */
  int stays_finite; /* with any accuracy, a result that is far from overflow must still be finite */
  int finite_only; /* infinities and NaNs, in or out, make the result undefined */
  int one_is_edge;    /* a first operand of 1 is an edge case */
  uint64_t required_bits; /* if not 0, a result passes if and only if it has them all */
} rule;

enum { BLOCK = 512 }; /* lanes at a time, so that the work stays in the first-level cache */
enum { PASS, WRONG, INACCURATE, ZERO_SIGN, EDGE_CASE, DENORMAL };

/* The device's results at one vector width. */
typedef struct {
  const void *actual;
  uint8_t *classes; /* untouched unless some lane fails */
  size_t failures, worst_lane;
  float worst; /* the greatest error among the lanes that pass */
} column;

/* `defined`, `pinned` (the lanes that must be exact) and `allowance` (an absolute tolerance) may be null. `errors` gets
   the greatest error of each lane in ulp, or minus the error where it fails. With `coarse`, it gets one for each BLOCK
   of lanes, and none for failures. If `operands` is null, there is one of 32 bits, which counts up from `first`. */
void screen(const rule *r, size_t count, const void *const *operands, uint32_t first, const uint8_t *defined,
            const uint8_t *pinned, const double *allowance, int column_count, column *columns, float *errors, int coarse);
