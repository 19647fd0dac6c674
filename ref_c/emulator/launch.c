/* Runs work-items one at a time, in an order of the caller's choice, and switches between them at barriers. */
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_BYTES = 1 << 20, LANE_TICKS = 3 };

static struct item {
  size_t group[3], local[3];
  int done;
  unsigned site, fences; /* of the barrier at which it waits */
  size_t iterations;     /* a hash of its path through loops that hold barriers, and of what it must agree on */
  char *stack;
  ucontext_t context;
} items[DT_MAX_GROUP], *item;
static ucontext_t scheduler;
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

void barrier(unsigned flags) {
  if (!dt_launch.barriers) return;
  dt_step(0);
  item->site = dt_site, item->fences = flags;
  swapcontext(&item->context, &scheduler);
}

/* The index of the work-item or group, of `count`, that runs at this turn. Each `round` is shuffled anew. */
static size_t in_order(size_t turn, size_t count, size_t round) {
  if (dt_launch.order < 2) return dt_launch.order ? count - 1 - turn : turn;
  static const size_t primes[] = {2147483647, 2147483629, 2147483587, 2147483579, 2147483563, 1000000007, 998244353};
  size_t salt = (dt_launch.order + round * 40503) * 2654435761u >> 7;
  return (turn * primes[salt % 7] + salt / 7) % count;
}

static void split(size_t index, const size_t sizes[3], size_t parts[3]) {
  for (int d = 0; d < 3; d++) parts[d] = index % sizes[d], index /= sizes[d];
}

static void run_item(void) {
  entry(dt_launch.arguments);
  item->done = 1;
}

static void prepare_stack(struct item *fresh) {
  if (!fresh->stack) {
    fresh->stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    mprotect(fresh->stack, STACK_BYTES / 16, PROT_NONE);
    getcontext(&fresh->context);
  }
  fresh->context.uc_stack = (stack_t){.ss_sp = fresh->stack, .ss_size = STACK_BYTES};
  fresh->context.uc_link = &scheduler;
  makecontext(&fresh->context, run_item, 0);
}

/* Whether both have returned, or both wait at one barrier in the same iteration. */
static int converged(const struct item *a, const struct item *b) {
  return a->done == b->done && (a->done || (a->site == b->site && a->iterations == b->iterations));
}

static void run_group(const size_t group[3]) {
  size_t sizes[3];
  for (int d = 0; d < 3; d++) sizes[d] = size_of_group(group[d], dt_launch.global_size[d], dt_launch.local_size[d]);
  size_t size = sizes[0] * sizes[1] * sizes[2];
  if (size > DT_MAX_GROUP) dt_fail(DT_UNSUPPORTED, "has a work-group of too many work-items");
  begin_group();
  for (size_t i = 0; i < size; i++) {
    memcpy(items[i].group, group, sizeof items[i].group);
    split(i, sizes, items[i].local);
    items[i].done = items[i].iterations = 0;
    if (dt_launch.barriers) prepare_stack(&items[i]);
  }
  for (size_t round = group[0]; !items[0].done; round++) {
    for (current_turn = 0; current_turn < size; current_turn++) {
      item = &items[current_item = in_order(current_turn, size, round)];
      product_count = 0;
      if (dt_launch.barriers) swapcontext(&scheduler, &item->context);
      else run_item();
      judge_pending_store();
    }
    for (size_t i = 1; i < size; i++)
      if (!converged(&items[i], &items[0]))
        dt_fail(DT_DIVERGENCE, "has a barrier that only some work-items of a group reach");
    pass_fence(items[0].fences);
  }
}

static void run_groups(void) {
  size_t groups[3], group[3];
  for (int d = 0; d < 3; d++) groups[d] = get_num_groups(d);
  size_t count = groups[0] * groups[1] * groups[2];
  for (size_t turn = 0; turn < count; turn++) {
    split(in_order(turn, count, 0), groups, group);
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
    entry(arguments);
    running = 0;
    if (most > dt_launch.combinations) dt_launch.combinations = most;
  }
}

void dt_run(void (*function)(char **arguments)) {
  entry = function, item = items;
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
}
