/* The functions that reference.h declares, and the entry through which the emulator runs a program. */
#include <fenv.h>
#include "builtins/integer.h"
#include "programs/reference.h"

void (*program)(void); /* Python sets it before each launch */

#ifdef __FLT16_MAX__
int has_half = 1;
#else
int has_half = 0;
#endif

void dt_entry(char **arguments) {
  feclearexcept(FE_ALL_EXCEPT);
  program();
}

void dt_add_variables(void) {}

uint query_lid(void) { return get_local_linear_id(); }
uint query_size(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }
uint query_total(void) { return get_global_size(0) * get_global_size(1) * get_global_size(2); }
uint query_group(void) { return get_group_id(0) + get_num_groups(0) * (get_group_id(1) + get_num_groups(1) * get_group_id(2)); }
uint query_base(void) { return query_group() * get_enqueued_local_size(0) * get_local_size(1) * get_local_size(2); }
uint query_gid(void) { return query_base() + query_lid(); }

void require(int holds, const char *otherwise) {
  if (!holds) dt_fail(DT_UNDEFINED, otherwise);
}

uint within(uint index, uint length) {
  require(index < length, "an index out of bounds");
  return index;
}

void *checked(void *place, size_t size, int how) {
  dt_access(place, size, 1, how, 0);
  return place;
}

pointer pointer_to(void *object, size_t size) { return (pointer){object, object, (char *)object + size}; }

pointer moved(pointer p, long amount) {
  require(amount >= p.start - p.at && amount <= p.end - p.at, "a pointer out of bounds");
  p.at += amount;
  return p;
}

void *pointee(pointer p, size_t size) {
  moved(p, size);
  return p.at;
}

long distance(pointer from, pointer to) {
  require(from.start == to.start, "a comparison of pointers into different arrays");
  return to.at - from.at;
}

/* The specification does not say which other pointers an implementation can cast. */
pointer in_space(pointer p, unsigned fence) {
  require(dt_space_of(p.start) == fence, "a cast to another address space");
  return p;
}

void group_copy(pointer target, uint target_stride, pointer source, uint source_stride, size_t size, uint count) {
  require(target_stride && source_stride, "a stride of 0");
  if (count) pointee(target, ((count - 1ul) * target_stride + 1) * size), pointee(source, ((count - 1ul) * source_stride + 1) * size);
  dt_agree((size_t)target.at), dt_agree((size_t)source.at), dt_agree(target_stride), dt_agree(source_stride), dt_agree(count);
  barrier(0);
  dt_group_copy(target.at, target_stride, source.at, source_stride, size, count);
}

/* A sampler may turn a coordinate into a float. */
uint clamped(int coordinate, int extent) {
  require(coordinate > -(1 << 15) && coordinate < 1 << 15, "an image coordinate that is far outside");
  return coordinate < 0 ? 0 : coordinate < extent ? coordinate : extent - 1;
}

#define DEFINED(name, ...) BUILT_IN(name) { return ref_##name((ref_type){bits, is_signed}, __VA_ARGS__); }
#define ONE(name) DEFINED(name, a)
#define TWO(name) DEFINED(name, a, b)
#define THREE(name) DEFINED(name, a, b, c)
INTEGER_BUILT_INS(ONE, TWO, THREE)

/* A result that underflows to zero may have either sign on a device that flushes. */
void note_result(int size, long double value) {
  dt_operand(size, value);
  if (!fetestexcept(FE_UNDERFLOW)) return;
  dt_launch.subnormal_sizes |= size;
  feclearexcept(FE_UNDERFLOW);
}

/* A long double holds every value of every OpenCL type exactly, so a conversion rounds only once. */
long double to_integer(long double value, int bits, int is_signed, int saturate, char rounding) {
  long double low = is_signed ? -ldexpl(1, bits - 1) : 0, high = low + (ldexpl(1, bits) - 1);
  value = (rounding == 'e' ? rintl : rounding == 'p' ? ceill : rounding == 'n' ? floorl : truncl)(value);
  require(saturate || (value >= low && value <= high), "a conversion out of range");
  return isnan(value) ? 0 : fminl(fmaxl(value, low), high);
}

long double to_real(long double value, int size, char rounding) {
  volatile long double result = value;
  fesetround(rounding == 'e' ? FE_TONEAREST : rounding == 'p' ? FE_UPWARD : rounding == 'n' ? FE_DOWNWARD : FE_TOWARDZERO);
#ifdef __FLT16_MAX__
  if (size == 2) result = (half)result;
#endif
  result = size == 4 ? (long double)(float)result : (long double)(double)result;
  fesetround(FE_TONEAREST);
  note_result(size, result);
  return result;
}
