/* Runs a kernel's work-items as coroutines that take turns between barriers, and checks that the run is defined. */
#include "builtins/integer.h"
#include "programs/launch.h"
#include "programs/reference.h"
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum { MAX_GROUP = 256, MAX_REGIONS = 128, STACK_BYTES = 1 << 20, SEVERAL = -1, FINISHED = -1 };

/* Who has used an element, and how. Several users may all read, or all apply the same atomic operation. */
struct use { int user, access; };
struct shadow { struct use by_items, by_groups; long interval; int written; };

static struct fiber {
  ucontext_t context;
  struct ids ids;
  void *stack;
  int site, spaces;
  ulong iterations; /* a hash of its path through loops that hold barriers */
} fibers[MAX_GROUP], *running;

struct ids *item;
void *memory[MAX_REGIONS];

static ucontext_t scheduler;
static void (*entry)(void);
static const struct region *regions;
static struct shadow *shadows[MAX_REGIONS];
static int region_count;
static long intervals[GLOBAL + 1]; /* the barriers so far that fenced each address space */
static long step_limit;
static struct outcome outcome;

static void yield(void) { swapcontext(&running->context, &scheduler); }

void require(int holds, const char *otherwise) {
  if (holds) return;
  outcome.undefined = otherwise;
  yield();
}

uint within(uint index, uint length) {
  require(index < length, "an index out of bounds");
  return index;
}

static void share(struct use *use, int user, int access) {
  if (!use->access) *use = (struct use){user, access};
  if (use->user != user) use->user = SEVERAL;
  if (use->access != access) use->access = WRITE;
  require(use->user != SEVERAL || use->access != WRITE, "a data race");
}

void *touch(void *element, int access) {
  int at = 0;
  while ((ulong)element - (ulong)memory[at] >= regions[at].size) at++;
  int space = regions[at].space;
  struct shadow *shadow = &shadows[at][(ulong)element - (ulong)memory[at]];
  if (shadow->interval != intervals[space]) shadow->by_items.access = 0;
  shadow->interval = intervals[space];
  shadow->written |= access == WRITE;
  require(shadow->written || space == GLOBAL, "a read of uninitialised local memory");
  share(&shadow->by_items, item->lid, access);
  /* The atomic functions of OpenCL C 1.x promise only work-group scope. */
  share(&shadow->by_groups, item->group, access == READ ? READ : WRITE);
  return element;
}

void iterate(int site) {
  if (site) running->iterations = running->iterations * 1000003 + site;
  require(++outcome.steps <= step_limit, "too many steps");
}

void barrier(int site, int spaces) {
  iterate(0);
  running->site = site;
  running->spaces = spaces;
  yield();
}

#define DEFINED(name, ...) BUILT_IN(name) { return ref_##name((ref_type){bits, is_signed}, __VA_ARGS__); }
#define ONE(name) DEFINED(name, a)
#define TWO(name) DEFINED(name, a, b)
#define THREE(name) DEFINED(name, a, b, c)
INTEGER_BUILT_INS(ONE, TWO, THREE)

static void note_denormal(int size) { *(size == 4 ? &outcome.float_denormals : &outcome.double_denormals) = 1; }

void seen(long double value, int size) {
  if (value != 0 && fabsl(value) <= (size == 4 ? FLT_MIN : DBL_MIN)) note_denormal(size);
}

/* A result that underflows to zero may have either sign on a device that flushes. */
void rounded(long double value, int size) {
  seen(value, size);
  if (!fetestexcept(FE_UNDERFLOW)) return;
  note_denormal(size);
  feclearexcept(FE_UNDERFLOW);
}

/* A long double holds every value of every OpenCL type exactly, so a conversion rounds only once. */
_Static_assert(LDBL_MANT_DIG >= 64, "long double is too narrow");

long double to_integer(long double value, int bits, int is_signed, int saturate, char rounding) {
  long double low = is_signed ? -ldexpl(1, bits - 1) : 0, high = low + (ldexpl(1, bits) - 1);
  value = (rounding == 'e' ? rintl : rounding == 'p' ? ceill : rounding == 'n' ? floorl : truncl)(value);
  require(saturate || (value >= low && value <= high), "a conversion out of range");
  return isnan(value) ? 0 : fminl(fmaxl(value, low), high);
}

long double to_real(long double value, int size, char rounding) {
  volatile long double result = value;
  fesetround(rounding == 'e' ? FE_TONEAREST : rounding == 'p' ? FE_UPWARD : rounding == 'n' ? FE_DOWNWARD : FE_TOWARDZERO);
  result = size == 4 ? (long double)(float)result : (long double)(double)result;
  fesetround(FE_TONEAREST);
  rounded(result, size);
  return result;
}

static void work(void) {
  feclearexcept(FE_ALL_EXCEPT);
  entry();
  running->site = FINISHED;
  running->iterations = 0;
  yield();
}

static void start(struct fiber *fiber, struct ids ids, uint lid) {
  ids.lid = lid;
  ids.gid = ids.base + lid;
  for (uint axis = 0, group = ids.group; axis < 3; lid /= ids.local_size[axis], group /= ids.num_groups[axis], axis++) {
    ids.local_id[axis] = lid % ids.local_size[axis];
    ids.group_id[axis] = group % ids.num_groups[axis];
    ids.global_id[axis] = ids.global_offset[axis] + ids.group_id[axis] * ids.local_size[axis] + ids.local_id[axis];
  }
  *fiber = (struct fiber){.ids = ids, .stack = fiber->stack ?: malloc(STACK_BYTES)};
  getcontext(&fiber->context);
  fiber->context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = STACK_BYTES};
  makecontext(&fiber->context, work, 0);
}

static void run_group(struct ids ids) {
  for (int at = 0; at < region_count; at++)
    if (regions[at].space == LOCAL) memset(shadows[at], 0, regions[at].size * sizeof(struct shadow));
  for (uint lid = 0; lid < ids.size; lid++) start(&fibers[lid], ids, lid);
  intervals[GLOBAL]++;
  while (fibers->site != FINISHED) {
    for (running = fibers; running < fibers + ids.size; running++) {
      item = &running->ids;
      swapcontext(&scheduler, &running->context);
      if (outcome.undefined) return;
      if (running->site != fibers->site || running->iterations != fibers->iterations) {
        outcome.undefined = "a barrier that not all work-items reach together";
        return;
      }
    }
    intervals[LOCAL] += !!(fibers->spaces & LOCAL);
    intervals[GLOBAL] += !!(fibers->spaces & GLOBAL);
  }
}

struct outcome launch(void (*kernel)(void), const unsigned local[3], const unsigned groups[3], const unsigned offset[3],
                      const struct region *given, int count, long max_steps) {
  struct ids ids = {.size = local[0] * local[1] * local[2]};
  if (ids.size > MAX_GROUP || count > MAX_REGIONS) return (struct outcome){"a launch that is too large"};
  ids.total = ids.size * groups[0] * groups[1] * groups[2];
  for (int axis = 0; axis < 3; axis++) {
    ids.local_size[axis] = local[axis];
    ids.num_groups[axis] = groups[axis];
    ids.global_size[axis] = local[axis] * groups[axis];
    ids.global_offset[axis] = offset[axis];
  }
  entry = kernel, regions = given, region_count = count, step_limit = max_steps, outcome = (struct outcome){0};
  for (int at = 0; at < count; at++) {
    memory[at] = given[at].data;
    shadows[at] = calloc(given[at].size, sizeof(struct shadow));
  }
  for (; ids.base < ids.total && !outcome.undefined; ids.base += ids.size, ids.group++) run_group(ids);
  for (int at = 0; at < count; at++) free(shadows[at]);
  return outcome;
}
