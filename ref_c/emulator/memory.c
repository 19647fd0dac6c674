/* Checks accesses to buffers and variables: bounds, alignment and data races.

   A user's kernel is run in several orders, so only what is surely a mistake is a race in it: work-items may store the
   same value to one place, and an atomic operation conflicts only with an earlier store. A strict launch is run once.
   There, work-items may share a byte only if all read it or all are of one group and apply the same atomic operation,
   and local memory must be written before any other use. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Below FIRST_SUB_GROUP are the numbers that stand for several work-items of one sub-group. */
enum { MAX_REGIONS = 1024, SEVERAL = -1, COPIER = -2, FIRST_SUB_GROUP = -3, WORD = 4, HINTS = 256 };

/* The last uses of one byte: the time of each, its work-item or SEVERAL, and its place. Time 0 means never.
   An epoch ends at each barrier that fences the memory, and with each work-group. */
struct history {
  unsigned written, read;
  unsigned short write_place, read_place;
  short writer, reader : 15;
  unsigned short read_by_earlier_group : 1;
};
_Static_assert(sizeof(struct history) == 16, "a large buffer of bytes needs tens of millions of these");

static struct region {
  char *start;
  size_t size;
  int local, argument;
  struct history *bytes; /* null if it is not tracked */
  int by_word;           /* every access so far was to whole words, so one history serves each */
  char *read_kinds;      /* for each history of a strict launch: DT_READ, or the atomic operation that it counts as a read */
  unsigned char uses;
} regions[MAX_REGIONS], *hints[HINTS]; /* a place mostly uses the region that it used last */
static unsigned region_count;
static unsigned now, group_epoch; /* the time, and when the current group began */
static unsigned epochs[2], sub_group_epochs[DT_MAX_GROUP][2]; /* when those of global and of local memory began */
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
  while (region_count) region_count--, free(regions[region_count].bytes), free(regions[region_count].read_kinds);
  pending_store.address = NULL;
  now = 0;
  for (int i = 0; i < HINTS; i++) hints[i] = regions;
  *regions = (struct region){0};
  if (dt_launch.sub_group_size) memset(sub_group_epochs, 0, sizeof sub_group_epochs);
}

void dt_add_region(char *start, size_t size, int local, int argument) {
  if (region_count == MAX_REGIONS) abort();
  int is_tracked = dt_launch.tracked && !dt_launch.lanes && (argument < 0 || !dt_launch.read_only[argument]);
  struct history *words = is_tracked ? calloc(size / WORD + 1, sizeof *words) : NULL;
  char *read_kinds = is_tracked && dt_launch.strict ? calloc(size + 1, 1) : NULL;
  regions[region_count++] = (struct region){start, size, local, argument, words, 1, read_kinds};
}

static void track_by_byte(struct region *region) {
  struct history *words = region->bytes, *bytes = calloc(region->size + 1, sizeof *bytes);
  if (!bytes) dt_fail(DT_UNSUPPORTED, "has buffers that are too large to check for races");
  for (size_t i = 0; i < region->size; i++)
    if (words[i / WORD].written || words[i / WORD].read) bytes[i] = words[i / WORD];
  for (size_t i = region->size; region->read_kinds && i--;) region->read_kinds[i] = region->read_kinds[i / WORD];
  free(words);
  region->bytes = bytes, region->by_word = 0;
}

static void judge_pending_store(void) {
  if (pending_store.address && memcmp(pending_store.address, pending_store.before, pending_store.size))
    record(pending_store.race);
  pending_store.address = NULL;
}

/* `begun` is `epochs`, or those of a sub-group. */
static void pass_fence(unsigned begun[2], unsigned flags) {
  now++;
  if (flags & CLK_GLOBAL_MEM_FENCE) begun[0] = now;
  if (flags & CLK_LOCAL_MEM_FENCE) begun[1] = now;
}

static void begin_group(void) {
  pass_fence(epochs, CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
  group_epoch = epochs[0];
  for (struct region *region = regions; region < regions + region_count; region++)
    if (region->local) memset(region->start, dt_launch.local_fill, region->size);
}

/* Of a work-item, or of several that share one. Otherwise it is negative. */
static int sub_group_of(short item) {
  return !dt_launch.sub_group_size ? -1 : item >= 0 ? item / (int)dt_launch.sub_group_size : FIRST_SUB_GROUP - item;
}

/* The kind of race between the current work-item and an earlier access, or 0. */
static inline int conflict(const struct region *region, unsigned time, short item) {
  if (time < group_epoch) return time && !region->local ? DT_GROUP_RACE : 0;
  if (time < epochs[region->local] || item == current_item) return 0;
  int own = sub_group_of(current_item);
  return own >= 0 && own == sub_group_of(item) && time < sub_group_epochs[own][region->local] ? 0 : DT_RACE;
}

/* Who has used a byte in this epoch, once the current work-item has too. */
static inline short joined(const struct region *region, unsigned time, short item) {
  if (time < epochs[region->local] || !conflict(region, time, item)) return current_item;
  int own = sub_group_of(current_item);
  return own >= 0 && own == sub_group_of(item) ? FIRST_SUB_GROUP - own : SEVERAL;
}

static int conflict_with_reads(const struct region *region, const struct history *byte) {
  return conflict(region, byte->read, byte->reader) ?: byte->read_by_earlier_group && !region->local ? DT_GROUP_RACE : 0;
}

/* The further checks of a read or an atomic operation in a strict launch. Returns the kind of race, or 0. */
static int check_strictly(const struct region *region, struct history *byte, int how) {
  char *read_kind = region->read_kinds + (byte - region->bytes);
  int starts_unset = region->local || (region->argument >= 0 && dt_launch.unset[region->argument]);
  if (starts_unset && byte->written < group_epoch) dt_fail(DT_UNINITIALIZED, "reads uninitialized memory");
  /* The atomic functions of OpenCL C 1.x promise only work-group scope. */
  if (how == *read_kind) return how != DT_READ && conflict_with_reads(region, byte) == DT_GROUP_RACE ? DT_GROUP_RACE : 0;
  /* Whatever comes later conflicts with one of the two kinds, so the earlier one is kept as a store. */
  if (byte->read > byte->written) byte->written = byte->read, byte->writer = byte->reader;
  *read_kind = how;
  return conflict_with_reads(region, byte);
}

static void track(struct region *region, long offset, size_t size, int how) {
  static const char *const races[] = {[DT_RACE] = "has a data race", [DT_GROUP_RACE] = "has a race between work-groups"};
  if (region->by_word && (offset | size) % WORD) track_by_byte(region);
  int strict = dt_launch.strict, with_write = 0, with_read = 0, shift = region->by_word ? 2 : 0;
  unsigned other = 0;
  for (struct history *byte = region->bytes + (offset >> shift), *end = byte + (size >> shift); byte < end; byte++) {
    if (!with_write && (with_write = conflict(region, byte->written, byte->writer)) && !with_read) other = byte->write_place;
    if (how == DT_WRITE) {
      if (!with_read && (with_read = conflict_with_reads(region, byte))) other = byte->read_place;
      byte->writer = joined(region, byte->written, byte->writer);
      byte->written = now, byte->write_place = dt_place;
    } else if (how == DT_READ || strict) {
      if (strict) with_read = with_read ?: check_strictly(region, byte, how);
      if (byte->read && byte->read < group_epoch) byte->read_by_earlier_group = 1;
      /* Of several reads, the first is the least likely to be by the work-item that will race with them. */
      if (byte->read < epochs[region->local] && (region->local || !byte->read_by_earlier_group)) byte->read_place = dt_place;
      byte->reader = joined(region, byte->read, byte->reader);
      byte->read = now;
    }
  }
  int kind = with_read ?: with_write;
  if (!kind) return;
  struct dt_fault race = {kind, races[kind], NULL, 0, region->argument, offset, dt_place % DT_MAX_PLACES, other};
  if (strict) abandon(race);
  if (how != DT_WRITE || with_read || size > sizeof pending_store.before) {
    record(race);
    return;
  }
  pending_store.race = race, pending_store.address = region->start + offset, pending_store.size = size;
  memcpy(pending_store.before, pending_store.address, size);
}

static inline int holds(const struct region *region, const char *address, size_t size) {
  size_t offset = address - region->start;
  return offset <= region->size && size <= region->size - offset;
}

static _Noreturn void fail_outside(const char *address, int how) {
  struct region *nearest = NULL;
  for (struct region *region = regions; region < regions + region_count; region++)
    if (!nearest || labs(address - region->start) < labs(address - nearest->start)) nearest = region;
  const char *what = how == DT_READ ? "reads out of bounds" : "writes out of bounds";
  abandon((struct dt_fault){DT_UNDEFINED, what, NULL, 0, nearest ? nearest->argument : -1, nearest ? address - nearest->start : 0});
}

void dt_access(const char *address, size_t size, size_t alignment, int how, int shared) {
  if (!dt_launch.checked) return;
  judge_pending_store();
  struct region *region = hints[dt_place % HINTS];
  if (!holds(region, address, size)) {
    for (region = regions; region < regions + region_count && !holds(region, address, size);) region++;
    if (region == regions + region_count && shared) fail_outside(address, how);
    if (region == regions + region_count) return;
    hints[dt_place % HINTS] = region;
  }
  if ((uintptr_t)address & (alignment - 1))
    abandon((struct dt_fault){DT_UNDEFINED, "makes a misaligned access", NULL, 0, region->argument, address - region->start});
  region->uses |= (how != DT_WRITE ? DT_WAS_READ : 0) | (how != DT_READ ? DT_WAS_WRITTEN | dt_place / DT_MAX_PLACES : 0);
  if (region->bytes) track(region, address - region->start, size, how);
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
