/* Checks accesses to buffers and variables: bounds, alignment and data races. */
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_REGIONS = 1024, SEVERAL = -1 };

/* An epoch ends at each barrier that fences the memory, and with each work-group. Epoch 0 is never. */
struct history {
  unsigned written, first_read, last_read;
  short writer, reader;
};

static struct region {
  char *start;
  size_t size;
  int local, argument;
  struct history *bytes;
} regions[MAX_REGIONS];
static unsigned region_count, epochs[2], group_epoch;
static short current_item;

/* Work-items may store the same value to one place, so such a store is judged after it has happened. */
static struct {
  struct dt_fault race;
  const char *address;
  size_t size;
  char before[128];
} contested;

void dt_forget_regions(void) {
  while (region_count) free(regions[--region_count].bytes);
  contested.address = NULL;
  epochs[0] = epochs[1] = 0;
}

void dt_add_region(char *start, size_t size, int local, int argument) {
  if (region_count == MAX_REGIONS) abort();
  regions[region_count++] = (struct region){start, size, local, argument, calloc(size + 1, sizeof(struct history))};
}

/* Memory that borders, at one end, on a vast range where every access faults. It lasts until the next call. */
char *dt_guarded(unsigned argument, size_t size, int at_start) {
  static struct {
    char *middle;
    size_t open;
  } slots[DT_MAX_ARGUMENTS];
  size_t page = sysconf(_SC_PAGESIZE), needed = (size + page - 1) / page * page;
  for (size_t range = 1ul << 37; !slots[argument].middle; range /= 2) {
    char *start = mmap(NULL, range, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start != MAP_FAILED) slots[argument].middle = start + range / 2;
  }
  char *middle = slots[argument].middle;
  if (needed != slots[argument].open) {
    mprotect(middle, slots[argument].open, PROT_NONE);
    mprotect(middle, slots[argument].open = needed, PROT_READ | PROT_WRITE);
  }
  return at_start ? middle : middle + needed - size;
}

static void settle_contest(void) {
  if (contested.address && memcmp(contested.address, contested.before, contested.size)) record(contested.race);
  contested.address = NULL;
}

static void pass_fence(unsigned flags) {
  unsigned next = (epochs[0] > epochs[1] ? epochs[0] : epochs[1]) + 1;
  if (flags & CLK_GLOBAL_MEM_FENCE) epochs[0] = next;
  if (flags & CLK_LOCAL_MEM_FENCE) epochs[1] = next;
}

static void begin_group(void) {
  pass_fence(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
  group_epoch = epochs[0];
  for (struct region *region = regions; region < regions + region_count; region++)
    if (region->local) memset(region->start, dt_launch.local_fill, region->size);
}

/* The kind of race between the current work-item and an earlier access, or 0. */
static int conflict(const struct region *region, unsigned epoch, short item) {
  if (epoch && epoch < group_epoch) return region->local ? 0 : DT_GROUP_RACE;
  return epoch == epochs[region->local] && item != current_item ? DT_RACE : 0;
}

static void track(struct region *region, long offset, size_t size, int how) {
  static const char *const races[] = {[DT_RACE] = "has a data race", [DT_GROUP_RACE] = "has a race between work-groups"};
  unsigned now = epochs[region->local];
  int with_write = 0, with_read = 0;
  for (struct history *byte = region->bytes + offset; byte < region->bytes + offset + size; byte++) {
    with_write = with_write ?: conflict(region, byte->written, byte->writer);
    if (how == DT_WRITE) {
      with_read = with_read ?: conflict(region, byte->last_read, byte->reader);
      with_read = with_read ?: conflict(region, byte->first_read, current_item);
      byte->writer = byte->written == now && byte->writer != current_item ? SEVERAL : current_item;
      byte->written = now;
    } else if (how == DT_READ) {
      byte->reader = byte->last_read == now && byte->reader != current_item ? SEVERAL : current_item;
      byte->first_read = byte->first_read ?: now;
      byte->last_read = now;
    }
  }
  int kind = with_read ?: with_write;
  if (!kind) return;
  struct dt_fault race = {kind, races[kind], .argument = region->argument, .offset = offset};
  if (how != DT_WRITE || with_read || size > sizeof contested.before) {
    record(race);
    return;
  }
  contested.race = race, contested.address = region->start + offset, contested.size = size;
  memcpy(contested.before, contested.address, size);
}

/* Only a `strict` address is known not to be private, and so must lie in a region. */
void dt_access(const char *address, size_t size, size_t alignment, int how, int strict) {
  if (!dt_launch.checked) return;
  settle_contest();
  struct region *nearest = NULL;
  for (struct region *region = regions; region < regions + region_count; region++) {
    size_t offset = address - region->start;
    if (offset <= region->size && size <= region->size - offset) {
      if ((uintptr_t)address % alignment)
        abandon((struct dt_fault){DT_UNDEFINED, "makes a misaligned access", NULL, 0, region->argument, offset});
      if (!dt_launch.lanes) track(region, offset, size, how);
      return;
    }
    if (!nearest || labs(address - region->start) < labs(address - nearest->start)) nearest = region;
  }
  if (!strict) return;
  const char *what = how == DT_READ ? "reads out of bounds" : "writes out of bounds";
  abandon((struct dt_fault){DT_UNDEFINED, what, NULL, 0, nearest ? nearest->argument : -1, nearest ? address - nearest->start : 0});
}

/* Every work-item of the group calls this, and the first one to come does the work. */
void dt_group_copy(char *target, size_t target_stride, const char *source, size_t source_stride, size_t size, size_t count) {
  extern unsigned dt_turn;
  for (size_t i = 0; !dt_turn && i < count; i++) {
    dt_access(source + i * source_stride * size, size, 1, DT_READ, 1);
    dt_access(target + i * target_stride * size, size, 1, DT_ATOMIC, 1);
    memcpy(target + i * target_stride * size, source + i * source_stride * size, size);
  }
}
