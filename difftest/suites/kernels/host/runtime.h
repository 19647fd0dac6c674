/* What the parts of the runtime offer to each other and to the built-ins. */
#include <stdlib.h>
#include "builtins/integer.h"
#include "builtins/math.h"

enum { DT_READ, DT_WRITE, DT_ATOMIC };

_Noreturn void dt_fail(int kind, const char *what);
void dt_access(const char *address, size_t size, size_t alignment, int how, int strict);
void dt_group_copy(char *target, size_t target_stride, const char *source, size_t source_stride, size_t size, size_t count);

/* Each works on the floating type of `size` bytes. A long double holds any of its values. */
long double dt_operand(int size, long double value);
long double dt_result(int size, long double value);
long double dt_within(int size, long double exact, double ulps);
long double dt_between(int size, long double nearest, long double low, long double high);
long double dt_product(int size, int lane, long double a, long double b);
long double dt_sum(int size, int lane, long double a, long double b);
void dt_unbounded(void);

/* Rounds to nearest. */
static inline uint16_t half_bits(double value) {
  double magnitude = fabs(real_round_rte(REF_HALF, value));
  int sign = signbit(value) ? 0x8000 : 0, exponent = magnitude < 0x1p-14 ? -14 : ilogb(magnitude);
  if (!isfinite(magnitude)) return sign | (isnan(magnitude) ? 0x7e00 : 0x7c00);
  return sign | (((exponent + 14) << 10) + (int)ldexp(magnitude, 10 - exponent));
}
