/* Checks accesses to buffers and variables: bounds, alignment and data races.

   A user's kernel is run in several orders, so only what is surely a mistake is a race in it: work-items may store the
   same value to one place, and an atomic operation conflicts only with an earlier store. A strict launch is run once.
   There, work-items may share a byte only if all read it or all are of one group and apply the same atomic operation,
   and local memory must be written before any other use. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_REGIONS = 1024, SEVERAL = -1, COPIER = -2 };

/* The last uses of one byte: the epoch of each, and its work-item or SEVERAL.
   An epoch ends at each barrier that fences the memory, and with each work-group. Epoch 0 means never. */
struct history {
  unsigned written, read;
  short writer, reader;
  char read_by_earlier_group;
  char read_kind; /* DT_READ, or the atomic operation, which a strict launch records as a read of another kind */
};

static struct region {
  char *start;
  size_t size;
  int local, argument;
  struct history *bytes;
} regions[MAX_REGIONS];
static unsigned region_count;
static unsigned epochs[2], group_epoch; /* now, of global and of local memory; and when the current group began */
static short current_item;
static unsigned current_turn; /* how many of the group's work-items ran before it, since the last barrier */

/* A store over another work-item's is a race only if it changes the value, so it is judged after it has happened. */
static struct {
  struct dt_fault race;
  const char *address;
  size_t size;
  char before[128];
} pending_store;

void dt_forget_regions(void) {
  while (region_count) free(regions[--region_count].bytes);
  pending_store.address = NULL;
  epochs[0] = epochs[1] = 0;
}

void dt_add_region(char *start, size_t size, int local, int argument) {
  if (region_count == MAX_REGIONS) abort();
  regions[region_count++] = (struct region){start, size, local, argument, calloc(size + 1, sizeof(struct history))};
}

static void judge_pending_store(void) {
  if (pending_store.address && memcmp(pending_store.address, pending_store.before, pending_store.size))
    record(pending_store.race);
  pending_store.address = NULL;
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

static int conflict_with_reads(const struct region *region, const struct history *byte) {
  return conflict(region, byte->read, byte->reader) ?: byte->read_by_earlier_group && !region->local ? DT_GROUP_RACE : 0;
}

/* The further checks of a read or an atomic operation in a strict launch. Returns the kind of race, or 0. */
static int check_strictly(const struct region *region, struct history *byte, int how) {
  int starts_unset = region->local || (region->argument >= 0 && dt_launch.unset[region->argument]);
  if (starts_unset && byte->written < group_epoch) dt_fail(DT_UNINITIALIZED, "reads uninitialized memory");
  /* The atomic functions of OpenCL C 1.x promise only work-group scope. */
  if (how == byte->read_kind) return how != DT_READ && conflict_with_reads(region, byte) == DT_GROUP_RACE ? DT_GROUP_RACE : 0;
  /* Whatever comes later conflicts with one of the two kinds, so the earlier one is kept as a store. */
  if (byte->read > byte->written) byte->written = byte->read, byte->writer = byte->reader;
  byte->read_kind = how;
  return conflict_with_reads(region, byte);
}

static void track(struct region *region, long offset, size_t size, int how) {
  static const char *const races[] = {[DT_RACE] = "has a data race", [DT_GROUP_RACE] = "has a race between work-groups"};
  unsigned now = epochs[region->local];
  int strict = dt_launch.strict, with_write = 0, with_read = 0;
  for (struct history *byte = region->bytes + offset; byte < region->bytes + offset + size; byte++) {
    with_write = with_write ?: conflict(region, byte->written, byte->writer);
    if (how == DT_WRITE) {
      with_read = with_read ?: conflict_with_reads(region, byte);
      byte->writer = byte->written == now && byte->writer != current_item ? SEVERAL : current_item;
      byte->written = now;
    } else if (how == DT_READ || strict) {
      if (strict) with_read = with_read ?: check_strictly(region, byte, how);
      if (byte->read && byte->read < group_epoch) byte->read_by_earlier_group = 1;
      byte->reader = byte->read == now && byte->reader != current_item ? SEVERAL : current_item;
      byte->read = now;
    }
  }
  int kind = with_read ?: with_write;
  if (!kind) return;
  struct dt_fault race = {kind, races[kind], .argument = region->argument, .offset = offset};
  if (strict) abandon(race);
  if (how != DT_WRITE || with_read || size > sizeof pending_store.before) {
    record(race);
    return;
  }
  pending_store.race = race, pending_store.address = region->start + offset, pending_store.size = size;
  memcpy(pending_store.before, pending_store.address, size);
}

void dt_access(const char *address, size_t size, size_t alignment, int how, int shared) {
  if (!dt_launch.checked) return;
  judge_pending_store();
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
  if (!shared) return;
  const char *what = how == DT_READ ? "reads out of bounds" : "writes out of bounds";
  abandon((struct dt_fault){DT_UNDEFINED, what, NULL, 0, nearest ? nearest->argument : -1, nearest ? address - nearest->start : 0});
}

unsigned dt_space_of(const char *address) {
  for (struct region *region = regions; region < regions + region_count; region++)
    if ((size_t)(address - region->start) < region->size) return region->local ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
  return 0;
}

void dt_group_copy(char *target, size_t target_stride, const char *source, size_t source_stride, size_t size, size_t count) {
  short caller = current_item;
  if (dt_launch.strict) current_item = COPIER;
  for (size_t i = 0; !current_turn && i < count; i++) {
    dt_access(source + i * source_stride * size, size, 1, DT_READ, 1);
    dt_access(target + i * target_stride * size, size, 1, dt_launch.strict ? DT_WRITE : DT_ATOMIC, 1);
    memcpy(target + i * target_stride * size, source + i * source_stride * size, size);
  }
  current_item = caller;
}
