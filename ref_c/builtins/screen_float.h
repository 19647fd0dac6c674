/* The part of screen.c that measures float results in 32-bit integers, four times as fast as in double.

   Floats order as their bits do. So a reference is a place between two bit patterns, and an error is a distance
   from it, in which steps count double in the binade above and half in the one below. */

#define BINADE 0x800000
#define FLOAT_INFINITY 0x7f800000
#define FLOAT_NAN 0x7fc00000
#define WITHIN_A_BINADE 0x1p20f /* ulp; greater distances are not measured truly */

typedef struct {
  uint32_t sign[BLOCK];
  int32_t whole[BLOCK];
  float fraction[BLOCK];
} places;

/* Also tightens each limit where the reference is zero, out of range or a NaN. */
static void place(size_t n, const double *restrict exact, places *restrict p, float *restrict limit) {
  uint32_t high[BLOCK], low[BLOCK];
  for (size_t i = 0; i < n; i++) {
    double size = fabs(exact[i]), as_denormal = (size + 0x1p-126) / 2;
    size = as_denormal > size ? as_denormal : size;
    size = exact[i] != exact[i] ? 0x1.8p128 : copysign(size < 0x1p128 ? size : 0x1p128, exact[i]);
    high[i] = double_bits(size) >> 32, low[i] = double_bits(size);
  }
  for (size_t i = 0; i < n; i++) {
    int32_t whole = (high[i] - ((1023 - 127) << 20)) << 3 | low[i] >> 29, rest = low[i] & ((1 << 29) - 1);
    int just_above = ((whole & (BINADE - 1)) == 0) & (whole > BINADE) & (rest < 1 << 13); /* see JUST_BELOW */
    float most = ((whole | rest) == 0) | (whole >= FLOAT_INFINITY) ? ONLY_NEAREST : WITHIN_A_BINADE;
    p->sign[i] = high[i] & 0x80000000;
    p->whole[i] = whole - just_above;
    p->fraction[i] = (rest + (just_above ? rest + (1 << 29) : 0)) * 0x1p-29f;
    limit[i] = most < limit[i] ? most : limit[i];
  }
}

static void measure_floats(size_t n, const uint32_t *restrict actual, const places *restrict p,
                           const float *restrict limit, float *restrict errors) {
  for (size_t i = 0; i < n; i++) {
    uint32_t bits = actual[i] ^ p->sign[i];
    int32_t unless_nan = bits < INT32_MAX ? bits : INT32_MAX; /* far off, if the sign is wrong */
    int32_t value = (int32_t)(bits & INT32_MAX) > FLOAT_INFINITY ? FLOAT_NAN : unless_nan;
    int32_t whole = p->whole[i], start = whole & -BINADE;
    int32_t above = value - start - BINADE, below = start - value;
    float beyond = (above & -((above > 0) & (start > 0))) + (below & -((below > 0) & (start > BINADE))) * 0.5f;
    float error = fabsf((value - whole) + beyond - p->fraction[i]);
    errors[i] = error <= limit[i] ? error : INFINITY;
  }
}
