/* What the emulator offers to the code that it runs. It includes little, so that such code compiles quickly. */
#pragma once
#include <stddef.h>
#include "interface.h"
#include "work_items.h"

/* A strict launch adds a number for each kind of atomic operation to DT_ATOMIC. */
enum { DT_READ, DT_WRITE, DT_ATOMIC };

/* Records a fault and ends the launch, or the lane. */
_Noreturn void dt_fail(int kind, const char *what);
/* Call it before an access. A `shared` address is known not to be private, and so must lie in a region. */
void dt_access(const char *address, size_t size, size_t alignment, int how, int shared);
/* The flag of the fence that orders accesses to this address, or 0 if it is private. */
unsigned dt_space_of(const char *address);
/* An asynchronous copy. Every work-item of the group calls it, and the first one does the work. In a strict launch
   it races with the accesses of every work-item, until a barrier. */
void dt_group_copy(char *target, size_t target_stride, const char *source, size_t source_stride, size_t size, size_t count);

/* The number of the source line that runs, or 0. Above DT_MAX_PLACES is the size of the floating type that it stores. */
extern unsigned dt_place;
/* For noise.h: the operations with a choice of result so far, and a random factor for the error of the next. */
extern size_t dt_roundings;
double dt_noise(void);

/* A site is a number, other than 0, for one place in the code. Set this one before each barrier. */
extern unsigned dt_site;
/* Counts an iteration of a loop. If the loop holds a barrier, give its site, and work-items must then meet in the
   same iteration. Otherwise give 0. */
void dt_step(unsigned site);
/* The work-items of the group must have given the same values by the time that they next meet. */
void dt_agree(size_t value);

/* The work-items that meet in a collective, and the current one's place among them. */
enum dt_scope { DT_WORK_GROUP, DT_SUB_GROUP, DT_ACTIVE /* of the sub-group, which may be only some */ };
struct dt_team {
  size_t first, size, rank; /* `first` is a linear local id */
};
struct dt_team dt_team(enum dt_scope scope);
void dt_meet(enum dt_scope scope, unsigned fences);

/* The collectives, which fence no memory. Set `dt_site` first. A long double holds any operand. A fold's operation is
   '+', which wraps at 64 bits, 'f' for a floating sum, '<' for the minimum or '>' for the maximum. */
enum dt_fold { DT_REDUCE, DT_SCAN_INCLUSIVE, DT_SCAN_EXCLUSIVE };
long double dt_fold_in(enum dt_scope scope, enum dt_fold form, char operation, long double identity, long double value);
long double dt_fold(enum dt_fold form, char operation, long double identity, long double value);
long double dt_broadcast_in(enum dt_scope scope, long double value, size_t rank);
long double dt_broadcast(long double value, size_t linear_id);
long double dt_shuffle(enum dt_scope scope, long double value, size_t rank); /* 0 from outside the team */

/* Ends the launch if the device may treat this floating-point value, of `size` bytes, in any way. A strict launch
   also notes a subnormal in `subnormal_sizes`. */
long double dt_operand(int size, long double value);
