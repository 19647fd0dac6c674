/* What the C reference of a generated program is written in. It includes little, so that it compiles quickly. */
#include "emulator/runtime.h"

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

#define VECTOR(T, N) typedef struct __attribute__((aligned(sizeof(T) * (N + (N == 3))))) { T s[N]; } T##N;
#define VECTORS(T) VECTOR(T, 2) VECTOR(T, 3) VECTOR(T, 4) VECTOR(T, 8) VECTOR(T, 16)
VECTORS(char) VECTORS(uchar) VECTORS(short) VECTORS(ushort) VECTORS(int) VECTORS(uint)
VECTORS(long) VECTORS(ulong) VECTORS(float) VECTORS(double)
#ifdef __FLT16_MAX__
typedef _Float16 half;
VECTORS(half)
#endif

/* The linear ids and sizes that a `query` node may name. A work-item's global id counts group by group. */
uint query_lid(void), query_size(void), query_total(void), query_group(void), query_base(void), query_gid(void);

/* Each of these ends the launch if the work-item does something undefined. */
void require(int holds, const char *otherwise);
uint within(uint index, uint length);
void *checked(void *place, size_t size, int how);
/* The place, once checked for races. It may be a member of a packed struct. */
#define CHECKED(T, place, how) ((struct __attribute__((packed)) { T value; } *)checked(&place, sizeof(T), how))->value

/* A pointer knows the array or object that it may move in. Amounts and sizes are in bytes. */
typedef struct { char *at, *start, *end; } pointer;
pointer pointer_to(void *object, size_t size);
pointer moved(pointer p, long amount);
void *pointee(pointer p, size_t size);
long distance(pointer from, pointer to);
pointer in_space(pointer p, unsigned fence); /* see dt_space_of */
void group_copy(pointer target, uint target_stride, pointer source, uint source_stride, size_t size, uint count);
uint clamped(int coordinate, int extent);

#define LOWEST(x) (IS_SIGNED(x) ? -(long double)(1ul << (BITS(x) - 1)) : 0)
#define HIGHEST(x) ((long double)(-1ul >> (64 - BITS(x) + IS_SIGNED(x))))

void note_result(int size, long double value);
long double to_integer(long double value, int bits, int is_signed, int saturate, char rounding);
long double to_real(long double value, int size, char rounding);

#define INTEGER_BUILT_INS(ONE, TWO, THREE)                                                                       \
  ONE(abs) ONE(clz) ONE(popcount) TWO(abs_diff) TWO(add_sat) TWO(sub_sat) TWO(hadd) TWO(rhadd) TWO(min) TWO(max) \
  TWO(mul_hi) TWO(rotate) THREE(mad_hi) THREE(mad_sat)
#define BUILT_IN(name) ulong integer_##name(int bits, int is_signed, __int128 a, __int128 b, __int128 c)
#define DECLARED(name) BUILT_IN(name);
INTEGER_BUILT_INS(DECLARED, DECLARED, DECLARED)
#define INTEGER(name, a, b, c) integer_##name(BITS(a), IS_SIGNED(a), a, b, c)

#define BITS(x) (8 * (int)sizeof(x))
#define IS_SIGNED(x) ((typeof(x))-1 < 0)
#define IS_REAL(x) ((typeof(x))0.5 != 0)
#define FROM_BITS(To, From, x) ((union { From from; To to; }){x}).to

/* Signed operations are also done in their own type, so that a sanitizer can check these checks. */
#define FITS(T, exact) require((exact) == (T)(exact), "signed overflow")
#define ARITHMETIC(a, op, b) \
  (IS_SIGNED(a) ? FITS(typeof(a), (__int128)(a) op (b)), (ulong)((a) op (b)) : (ulong)(a) op (ulong)(b))
#define DIVISION(a, op, b) (require(b != 0, "division by zero"), FITS(typeof(a), (__int128)a / b), a op b)
#define NARROW(a) (require(a >> (24 - IS_SIGNED(a)) == a >> 31 >> !IS_SIGNED(a), "an operand wider than 24 bits"), a)

/* Every floating-point operand is SEEN and every result is REAL, to learn whether a run depends on denormals. */
#define SEEN(a) (IS_REAL(a) ? (void)dt_operand(sizeof a, a) : (void)0, a)
#define REAL(x) ({ __auto_type real = x; note_result(sizeof real, real); real; })
#define EXPOSED(a) (require(a == a, "the bits of a NaN"), SEEN(a))
#define FMA(a, b, c) \
  (typeof(a))(sizeof(a) == 2 ? __builtin_fmal(a, b, c) : sizeof(a) == 4 ? __builtin_fmaf(a, b, c) : __builtin_fma(a, b, c))
#define CONVERT(T, a, saturate, rounding)                 \
  (T)(IS_REAL(T) ? to_real(SEEN(a), sizeof(T), rounding) \
                 : to_integer(SEEN(a), BITS(T), IS_SIGNED(T), saturate, rounding))
