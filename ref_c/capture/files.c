/* Writes the capture's folder, which all of the application's threads and processes share.
   difftest/capture/records.py describes what is in it. A file appears whole or not at all. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
  char text[48];
} name; /* of a file in data/, which is made of a hash of its bytes and their count */

static int folder;
static size_t most_launches, most_bytes, most_bytes_of_launch;
static size_t *bytes_used; /* by all processes */

/* The caller frees it. */
__attribute__((format(printf, 1, 2))) static char *printed(const char *format, ...) {
  char *text;
  va_list values;
  va_start(values, format);
  if (vasprintf(&text, format, values) < 0) abort();
  va_end(values);
  return text;
}

static name name_of(const char *bytes, size_t size) {
  uint64_t hash = size;
  for (size_t at = 0; at < size; at += 8) {
    uint64_t word = 0;
    if (size - at >= 8) memcpy(&word, bytes + at, 8);
    else memcpy(&word, bytes + at, size - at);
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0xa0761d6478bd642f) * 0x9e3779b97f4a7c15;
    hash += (uint64_t)product ^ (uint64_t)(product >> 64);
  }
  name result;
  snprintf(result.text, sizeof result.text, "%016" PRIx64 "-%zu", hash, size);
  return result;
}

static int exists(const char *part, const char *file) {
  char *path = printed("%s/%s", part, file);
  int found = !faccessat(folder, path, F_OK, 0);
  free(path);
  return found;
}

/* Gives 0 if it fails. Several writers of one file write the same, or what is as good. */
static int put(const char *part, const char *file, const char *bytes, size_t size) {
  static unsigned drafts;
  char *path = printed("%s/%s", part, file);
  char *draft = printed("drafts/%d-%u", getpid(), __atomic_fetch_add(&drafts, 1, __ATOMIC_RELAXED));
  int descriptor = openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  size_t done = 0;
  for (ssize_t count; done < size && (count = write(descriptor, bytes + done, size - done)) > 0;) done += count;
  int is_whole = descriptor >= 0 && !close(descriptor) && done == size && !renameat(folder, draft, folder, path);
  if (!is_whole) unlinkat(folder, draft, 0);
  free(path), free(draft);
  return is_whole;
}

static name stored(const char *bytes, size_t size) {
  name result = name_of(bytes, size);
  if (!exists("data", result.text) && put("data", result.text, bytes, size))
    __atomic_add_fetch(bytes_used, size, __ATOMIC_RELAXED);
  return result;
}

static name stored_text(const char *text) { return stored(text ? text : "", text ? strlen(text) : 0); }

/* Gives 0 unless this process runs under `difftest capture`. */
static int open_folder(void) {
  const char *path = getenv("DIFFTEST_CAPTURE"), *limits = getenv("DIFFTEST_CAPTURE_LIMITS");
  if (!path || !limits || sscanf(limits, "%zu %zu %zu", &most_launches, &most_bytes, &most_bytes_of_launch) != 3) return 0;
  folder = open(path, O_DIRECTORY | O_CLOEXEC);
  int counter = openat(folder, "drafts/used", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (counter < 0 || ftruncate(counter, sizeof *bytes_used)) return 0;
  bytes_used = mmap(NULL, sizeof *bytes_used, PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0);
  close(counter);
  return bytes_used != MAP_FAILED;
}
