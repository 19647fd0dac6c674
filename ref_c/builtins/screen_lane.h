/* The part of screen.c that judges one lane under all the rules, and says how it fails. */

typedef struct { int class; float error; } verdict;

typedef struct {
  long double value; /* finite and not zero if the reference only overflowed or underflowed */
  uint64_t bits;     /* of an integer result */
  int edge_operand;
} evaluation;

static evaluation evaluate(const rule *r, reference function, const uint64_t *bits) {
  union { long double extended; double plain; uint64_t integer; } out = {0};
  const void *operands[8];
  evaluation e = {0};
  for (int j = 0; j < r->operand_count; j++) {
    operands[j] = &bits[j];
    double x = r->operands[j].precision ? value_at(r->operands[j], &bits[j], 0) : (double)bits[j];
    e.edge_operand |= x == 0 || !isfinite(x) || (x == 1 && j == 0 && r->one_is_edge);
  }
  function(1, operands, &out);
  e.bits = out.integer;
  e.value = r->extended ? out.extended : out.plain;
  if (r->result.precision && (e.value == 0 || isinf(e.value))) {
    feclearexcept(FE_OVERFLOW | FE_UNDERFLOW);
    function(1, operands, &out);
    if (fetestexcept(e.value == 0 ? FE_UNDERFLOW : FE_OVERFLOW))
      e.value = copysignl(e.value == 0 ? 0x1p-5000L : 0x1p5000L, e.value);
  }
  return e;
}

INLINE double nearest_value(ref_type t, long double x) { return t.bits == 64 ? (double)x : rounded(t, (double)x); }

static int admits(const rule *r, evaluation e, uint64_t actual, double allowance, int pinned) {
  ref_type t = r->result;
  if (!t.precision) return actual == e.bits;
  double value = value_at(t, &actual, 0), nearest = nearest_value(t, e.value), unit = unit_of(t, (double)e.value);
  if (!isfinite(e.value)) return r->finite_only || value == e.value || (value != value && e.value != e.value);
  if (value == nearest && (!signbit(value) == !signbit(nearest) || r->either_zero || (r->plus_zero && !signbit(value))))
    return 1;
  if (!r->loose && e.value == 0) return 0;
  pinned |= !r->loose && e.edge_operand && fabsl(e.value - nearest) < unit * 0x1p-10L;
  if (!pinned && r->ulps == INFINITY) return !r->stays_finite || isfinite(value) || fabsl(e.value) > largest(t) * 0.51;
  long double tolerance = pinned ? 0 : fmaxl((long double)r->ulps * unit, allowance), size = fabsl(e.value);
  if (r->flush_result && value == 0 && (size || tolerance) && size - tolerance < ldexp(1, t.min_exponent)) return 1;
  if (r->finite_only && size + tolerance > largest(t)) return 1;
  if (isinf(value)) return (value < 0) == (e.value < 0) && size + tolerance >= (long double)largest(t) + unit;
  return tolerance > 0 && fabsl(value - e.value) <= tolerance;
}

static verdict judge_lane(const rule *r, const void *const *operands, size_t lane, uint64_t actual, double allowance,
                          int pinned) {
  if (r->required_bits) return (verdict){EDGE_CASE, 1}; /* `measure` has passed those that have them */
  uint64_t bits[8], flushed[8];
  int flushable[8], choices = 1, special = 0, subnormal = 0;
  double value = r->result.precision ? value_at(r->result, &actual, 0) : 0;
  for (int j = 0; j < r->operand_count; j++) {
    ref_type t = r->operands[j];
    bits[j] = bits_at(t, operands[j], lane);
    flushable[j] = 0;
    special |= !t.precision && !bits[j] && r->ulps > 0;
    if (!t.precision) continue;
    double x = value_at(t, &bits[j], 0);
    int tiny = fabs(x) < ldexp(1, t.min_exponent), signalling = x != x && !(bits[j] >> (t.precision - 2) & 1);
    if ((signalling && value != value) || (r->finite_only && !isfinite(x))) return (verdict){PASS, 0};
    special |= !isfinite(x) || (x == 0 && !r->loose);
    subnormal |= tiny && x != 0;
    flushable[j] = r->flush_operand[j] && tiny && (x != 0 || r->finite_only);
    choices *= flushable[j] ? 3 : 1;
  }

  evaluation first = evaluate(r, r->references[0], bits);
  long double error = r->result.precision ? fabsl(value - first.value) / unit_of(r->result, (double)first.value) : 1;
  if (admits(r, first, actual, allowance, pinned))
    return (verdict){PASS, error <= r->ulps && error < FLT_MAX ? error : 0};
  for (int choice = 0; choice < choices; choice++) {
    for (int j = 0, rest = choice; j < r->operand_count; j++) { /* each is kept, or becomes +0, or becomes -0 */
      int way = flushable[j] ? rest % 3 : 0;
      rest /= flushable[j] ? 3 : 1;
      flushed[j] = way ? (uint64_t)(way - 1) << (r->operands[j].bits - 1) : bits[j];
    }
    for (int k = !choice; k < r->reference_count; k++)
      if (admits(r, evaluate(r, r->references[k], flushed), actual, allowance, pinned)) return (verdict){PASS, 0};
  }

  if (!r->result.precision) return (verdict){special ? EDGE_CASE : subnormal ? DENORMAL : WRONG, 1};
  verdict v = {WRONG, error < FLT_MAX ? fmaxf(error, FLT_MIN) : FLT_MAX};
  if (value == 0 && nearest_value(r->result, first.value) == 0) v.class = ZERO_SIGN;
  else if (special || !isfinite(first.value)) v.class = EDGE_CASE;
  else if (subnormal || (first.value != 0 && fabsl(first.value) < ldexp(1, r->result.min_exponent))) v.class = DENORMAL;
  else if (error <= INACCURATE_WITHIN * r->ulps) v.class = INACCURATE;
  return v;
}
