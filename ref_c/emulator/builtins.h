/* What the generated built-ins are made of. Unless EXPLORING or NOISY, they give the nearest result, and quickly. */
typedef signed char cl_char;
typedef uint8_t cl_uchar;
typedef int16_t cl_short;
typedef uint16_t cl_ushort, cl_half;
typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef int64_t cl_long;
typedef uint64_t cl_ulong;
typedef float cl_float;
typedef double cl_double;

#if EXPLORING
#define BETWEEN(size, nearest, low, high) dt_between(size, nearest, low, high)
#define UNBOUNDED(size, exact) dt_within(size, exact, 0)
#define OPERAND(size, value) dt_operand(size, value)
#define WITHIN(size, exact, ulps) dt_within(size, exact, ulps)
#define AROUND(size, exact, margin) ({ long double e = exact, m = margin; dt_between(size, e, e - m, e + m); })
#define OPEN_IF(condition) if (condition) dt_fail(DT_OPEN, "uses a result that the specification leaves open")
#define PRODUCT(size, lane, a, b) dt_product(size, lane, OPERAND(size, a), OPERAND(size, b))
#define SUM(size, lane, a, b) dt_sum(size, lane, OPERAND(size, a), OPERAND(size, b))
#elif NOISY
#include "noise.h"
#define BETWEEN(size, nearest, low, high) (dt_noise() > 0 ? (high) : (low))
#define UNBOUNDED(size, exact) noisy_within(size, exact, -1)
#define OPERAND(size, value)
#define WITHIN(size, exact, ulps) noisy_within(size, exact, ulps)
#define AROUND(size, exact, margin) moved(size, exact, margin)
#define OPEN_IF(condition)
#define PRODUCT(size, lane, a, b) noisy_product(size, a, b)
#define SUM(size, lane, a, b) noisy_sum(size, a, b)
#else
#define BETWEEN(size, nearest, low, high) (nearest)
#define UNBOUNDED(size, exact) (exact)
#define OPERAND(size, value)
#define WITHIN(size, exact, ulps) (exact)
#define AROUND(size, exact, margin) (exact)
#define OPEN_IF(condition)
#define PRODUCT(size, lane, a, b) ((a) * (b))
#define SUM(size, lane, a, b) ((a) + (b))
#endif
#define OPEN_BITS (dt_launch.nan_bits == 2 ? ~dt_site : 1) /* two runs show whether a result depends on them */
#define UNDEFINED_IF(condition, what) if (condition) dt_fail(DT_UNDEFINED, what)

#define DIFFERENT(a, b) ({ long double x = a, y = b; x == y ? !signbit(x) != !signbit(y) : x == x || y == y; })
#define EITHER_ZERO(size, exact) AROUND(size, exact, 0x1p-2000L) /* a margin that only a zero's sign can show */
#define NEGATIVE_ZERO(x) ((x) == 0 && signbit(x))
/* Only the embedded profile lets vload_half and vstore_half flush. A denormal may have rounded to 2^-14. */
#define HALF_IN_MEMORY(x) ({ double half = x; \
  OPEN_IF(EMBEDDED && half != 0 && fabs(half) <= 0x1p-14); WITHIN(4, half, 0); })
#define IS_TINY(x) ((x) != 0 && fabs(x) < 0x1p-50)

/* Unlike fmax, it gives NaN if either is NaN. */
static inline double maximum(double a, double b) { return a > b || a != a ? a : b; }

/* `bits` points to a value of `size` bytes that has `precision` significand bits. */
static inline int is_signalling(const void *bits, int size, int precision, double value) {
  uint64_t pattern = 0;
  memcpy(&pattern, bits, size);
  return value != value && !(pattern >> (precision - 2) & 1);
}

/* Passes `count` elements at `pointer` to dt_access, and gives the pointer. `alignment` is in elements too. */
#define CHECKED(pointer, count, alignment, how, shared) ({ __auto_type at = (pointer); \
  dt_access((const char *)at, (count) * sizeof *at, (alignment) * sizeof *at, how, shared); at; })
