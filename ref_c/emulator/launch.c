/* Runs work-items one at a time, in an order of the caller's choice, and switches between them at barriers. */
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_BYTES = 1 << 20, LANE_TICKS = 3 };

static struct item {
  size_t group[3], local[3];
  int done;
  enum { RUNNABLE = -1 } waits; /* or the `enum dt_scope` of what it waits for */
  unsigned site, fences; /* of the barrier at which it waits */
  size_t iterations;     /* a hash of its path through loops that hold barriers, and of what it must agree on */
  char *stack;
  jmp_buf start, context; /* unlike swapcontext, a jump makes no system call */
} items[DT_MAX_GROUP], *item;
static size_t group_size;
static jmp_buf scheduler;
static void (*entry)(char **arguments);
unsigned dt_site;

static size_t size_of_group(size_t group, size_t global, size_t local) {
  return global % local && group == global / local ? global % local : local;
}

#define QUERY(name, beyond, value) \
  size_t name(unsigned d) { return d < dt_launch.dimensions ? value : beyond; }
QUERY(get_global_size, 1, dt_launch.global_size[d])
QUERY(get_enqueued_local_size, 1, dt_launch.local_size[d])
QUERY(get_local_size, 1, size_of_group(item->group[d], dt_launch.global_size[d], dt_launch.local_size[d]))
QUERY(get_num_groups, 1, (dt_launch.global_size[d] + dt_launch.local_size[d] - 1) / dt_launch.local_size[d])
QUERY(get_global_offset, 0, dt_launch.offset[d])
QUERY(get_group_id, 0, item->group[d])
QUERY(get_local_id, 0, item->local[d])
QUERY(get_global_id, 0, dt_launch.offset[d] + item->group[d] * dt_launch.local_size[d] + item->local[d])
unsigned get_work_dim(void) { return dt_launch.dimensions; }
size_t get_local_linear_id(void) { return item - items; }

size_t get_global_linear_id(void) {
  size_t id = 0;
  for (int d = 2; d >= 0; d--) id = id * get_global_size(d) + get_global_id(d) - get_global_offset(d);
  return id;
}

void dt_agree(size_t value) { item->iterations = item->iterations * 1000003 + value; }

void dt_step(unsigned site) {
  if (site) dt_agree(site);
  if (++dt_launch.steps > dt_launch.max_steps && dt_launch.max_steps) dt_fail(DT_STEP_LIMIT, "takes too many steps");
}

struct dt_team dt_team(enum dt_scope scope) {
  size_t id = item - items, most = scope == DT_WORK_GROUP ? group_size : dt_launch.sub_group_size;
  if (!most) dt_fail(DT_UNSUPPORTED, "uses sub-groups whose size the device does not tell");
  size_t first = id - id % most;
  return (struct dt_team){first, group_size - first < most ? group_size - first : most, id - first};
}

void dt_meet(enum dt_scope scope, unsigned fences) {
  if (!dt_launch.barriers) return;
  dt_step(0);
  if (scope != DT_WORK_GROUP) dt_team(scope);
  item->waits = (int)scope, item->site = dt_site, item->fences = fences;
  if (!_setjmp(item->context)) _longjmp(scheduler, 1);
  dt_site = item->site;
}

void barrier(unsigned flags) { dt_meet(DT_WORK_GROUP, flags); }

/* The index of the work-item or group, of `count`, that runs at this turn. Each `round` is shuffled anew. */
static size_t in_order(size_t order, size_t turn, size_t count, size_t round) {
  if (order < 2) return order ? count - 1 - turn : turn;
  static const size_t primes[] = {2147483647, 2147483629, 2147483587, 2147483579, 2147483563, 1000000007, 998244353};
  size_t salt = (order + round * 40503) * 2654435761u >> 7;
  return (turn * primes[salt % 7] + salt / 7) % count;
}

static void split(size_t index, const size_t sizes[3], size_t parts[3]) {
  for (int d = 0; d < 3; d++) parts[d] = index % sizes[d], index /= sizes[d];
}

/* It never returns, so `start` stays valid for every later work-item that uses this stack. */
static void run_on_own_stack(void) {
  if (_setjmp(item->start)) {
    entry(dt_launch.arguments);
    item->done = 1;
  }
  _longjmp(scheduler, 1);
}

static void prepare_stack(void) {
  ucontext_t context;
  if (!item->stack) {
    /* Stacks that all began at one place in a page would share the same few lines of the cache. */
    size_t size = STACK_BYTES - (item - items) % 61 * 1088;
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    mprotect(stack, STACK_BYTES / 16, PROT_NONE);
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    makecontext(&context, run_on_own_stack, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
    item->stack = stack;
  }
}

static void resume(int is_first_turn) {
  if (!_setjmp(scheduler)) _longjmp(is_first_turn ? item->start : item->context, 1);
}

/* One result depends on the operations of one work-item, or with barriers of one group. */
static void count_roundings(size_t since) {
  if (dt_roundings - since > dt_launch.roundings) dt_launch.roundings = dt_roundings - since;
}

/* Whether both have returned, or both wait at one barrier in the same iteration. */
static int converged(const struct item *a, const struct item *b) {
  return a->done == b->done && (a->done || (a->site == b->site && a->iterations == b->iterations));
}

/* Lets each sub-group that has met go on, and says whether there was one. */
static int release_sub_groups(void) {
  int released = 0;
  for (size_t first = 0, most = dt_launch.sub_group_size; most && first < group_size; first += most) {
    struct item *team = items + first, *end = items + (first + most < group_size ? first + most : group_size), *waiting = team;
    while (waiting < end && (int)waiting->waits <= DT_WORK_GROUP) waiting++;
    if (waiting == end) continue;
    int scope = waiting->waits;
    for (struct item *one = team; one < end; one++->waits = RUNNABLE) {
      if (converged(one, waiting)) continue;
      if (scope == DT_ACTIVE) dt_fail(DT_UNSUPPORTED, "shuffles among only some work-items of a sub-group");
      dt_fail(DT_DIVERGENCE, "has a sub-group function that only some work-items of a sub-group reach");
    }
    pass_fence(sub_group_epochs[first / most], waiting->fences);
    released = 1;
  }
  return released;
}

static void release_group(void) {
  for (size_t i = 0; i < group_size; items[i++].waits = RUNNABLE)
    if (!converged(&items[i], &items[0])) dt_fail(DT_DIVERGENCE, "has a barrier that only some work-items of a group reach");
  pass_fence(epochs, items[0].fences);
}

static void run_group(const size_t group[3]) {
  size_t sizes[3], local[3] = {0, 0, 0}, before = dt_roundings;
  for (int d = 0; d < 3; d++) sizes[d] = size_of_group(group[d], dt_launch.global_size[d], dt_launch.local_size[d]);
  group_size = sizes[0] * sizes[1] * sizes[2];
  if (group_size > DT_MAX_GROUP) dt_fail(DT_UNSUPPORTED, "has a work-group of too many work-items");
  begin_group();
  for (item = items; item < items + group_size; item++) {
    memcpy(item->group, group, sizeof item->group);
    memcpy(item->local, local, sizeof item->local);
    for (int d = 0; d < 3 && ++local[d] == sizes[d]; d++) local[d] = 0;
    item->done = item->iterations = 0, item->waits = RUNNABLE;
    if (dt_launch.barriers) prepare_stack();
  }
  for (size_t round = 0;; round++) {
    for (current_turn = 0; current_turn < group_size; current_turn++) {
      item = &items[current_item = in_order(dt_launch.order, current_turn, group_size, group[0] + round)];
      if (item->done || item->waits != RUNNABLE) continue;
      product_count = 0;
      if (dt_launch.barriers) resume(!round);
      else before = dt_roundings, entry(dt_launch.arguments);
      judge_pending_store();
      count_roundings(before);
    }
    if (!dt_launch.barriers) return;
    if (release_sub_groups()) continue;
    release_group();
    if (items[0].done) return;
  }
}

static int is_sampled(void) {
  return (dt_launch.sample_groups && dt_launch.groups_done >= dt_launch.sample_groups) ||
         (dt_launch.sample_seconds && ticks > dt_launch.sample_seconds * TICKS_PER_SECOND);
}

static void run_groups(void) {
  size_t groups[3], group[3], order = dt_launch.sample ? 1 + dt_launch.sample : dt_launch.order;
  for (int d = 0; d < 3; d++) groups[d] = get_num_groups(d);
  for (size_t count = groups[0] * groups[1] * groups[2]; dt_launch.groups_done < count && !is_sampled(); dt_launch.groups_done++) {
    split(in_order(order, dt_launch.groups_done, count, 0), groups, group);
    run_group(group);
  }
}

/* Stops early when time is up, so slow inputs make a batch shorter and not slower. */
static void run_lanes(void) {
  char *arguments[DT_MAX_ARGUMENTS];
  memcpy(arguments, dt_launch.arguments, dt_launch.argument_count * sizeof *arguments);
  int limit = dt_launch.seconds * TICKS_PER_SECOND;
  for (size_t lane = dt_launch.lanes_done; lane < dt_launch.lanes && ticks <= limit; dt_launch.lanes_done = ++lane) {
    size_t id = item->group[0] = dt_launch.ids ? dt_launch.ids[lane] : lane;
    for (unsigned i = 0; dt_launch.ids && i < dt_launch.argument_count; i++)
      arguments[i] = dt_launch.arguments[i] + (lane - id) * dt_launch.strides[i];
    double most = dt_launch.combinations;
    dt_launch.combinations = 1, digits = dt_launch.trial + lane;
    call_ticks = product_count = 0;
    running = 1;
    size_t before = dt_roundings;
    entry(arguments);
    running = 0;
    count_roundings(before);
    if (most > dt_launch.combinations) dt_launch.combinations = most;
  }
}

void dt_run(void (*function)(char **arguments)) {
  entry = function, item = items, group_size = 1;
  dt_launch.groups_done = dt_launch.roundings = dt_roundings = dt_place = 0;
  memset(item, 0, offsetof(struct item, done));
  dt_launch.fault_count = dt_launch.lanes_done = dt_launch.steps = dt_launch.subnormal_sizes = product_count = 0;
  dt_launch.combinations = 1;
  random_state = digits = dt_launch.trial;
  call_limit = dt_launch.lanes ? LANE_TICKS : dt_launch.seconds * TICKS_PER_SECOND;
  set_clock(dt_launch.seconds > 0);
  if (dt_launch.lanes) {
    if (sigsetjmp(escape, 0)) dt_launch.status[dt_launch.lanes_done++] = last_fault;
    run_lanes();
  } else if (!sigsetjmp(escape, 0)) {
    running = 1;
    if (dt_launch.once) entry(dt_launch.arguments);
    else run_groups();
  }
  running = 0;
  set_clock(0);
  for (struct region *region = regions; region < regions + region_count; region++)
    if (region->argument >= 0) dt_launch.uses[region->argument] = region->uses;
}
