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
/* An asynchronous copy. Every work-item of the group calls it, and the first one does the work. */
void dt_group_copy(char *target, size_t target_stride, const char *source, size_t source_stride, size_t size, size_t count);

/* A site is a number, other than 0, for one place in the code. Set this one before each barrier. */
extern unsigned dt_site;
/* Counts an iteration of a loop. If the loop holds a barrier, give its site, and work-items must then meet in the
   same iteration. Otherwise give 0. */
void dt_step(unsigned site);

/* Ends the launch if the device may treat this floating-point value, of `size` bytes, in any way. A strict launch
   also notes a subnormal in `subnormal_sizes`. */
long double dt_operand(int size, long double value);
