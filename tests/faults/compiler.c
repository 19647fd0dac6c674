/* Plants compiler faults. FAULT_PRELUDE is prepended to every program that contains FAULT_WHEN (any, if unset).
   FAULT_ACTION, "crash", "hang" or "bloat" (which takes 2 GB), happens when such a program is created.
   In such a program each FAULT_FROM becomes FAULT_TO. None of it happens if the variable FAULT_UNLESS names is set. */
#include "layer.h"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *setting(const char *name) { return getenv(name) ? getenv(name) : ""; }

static void *volatile hoard;

static char *replaced(const char *text, const char *from, const char *to) {
  char *result;
  size_t size;
  FILE *out = open_memstream(&result, &size);
  for (const char *found; *from && (found = strstr(text, from)); text = found + strlen(from))
    fprintf(out, "%.*s%s", (int)(found - text), text, to);
  fputs(text, out);
  fclose(out);
  return result;
}

static cl_program create(cl_context context, cl_uint count, const char **parts, const size_t *lengths, cl_int *status) {
  char *text;
  size_t size;
  FILE *joined = open_memstream(&text, &size);
  size_t prelude = fprintf(joined, "%s\n", setting("FAULT_PRELUDE"));
  for (cl_uint i = 0; i < count; i++) fwrite(parts[i], 1, lengths && lengths[i] ? lengths[i] : strlen(parts[i]), joined);
  fclose(joined);
  int hit = strstr(text + prelude, setting("FAULT_WHEN")) && !getenv(setting("FAULT_UNLESS"));
  if (hit && !strcmp(setting("FAULT_ACTION"), "crash")) {
    fprintf(stderr, "planted.cpp:7: Assertion `planted fault' failed.\n");
    abort();
  }
  while (hit && !strcmp(setting("FAULT_ACTION"), "hang")) pause();
  if (hit && !strcmp(setting("FAULT_ACTION"), "bloat")) {
    for (int block = 0; block < 64; block++, usleep(10000)) memset(hoard = malloc(32 << 20), 1, 32 << 20);
  }
  char *changed = replaced(text, setting("FAULT_FROM"), setting("FAULT_TO"));
  const char *source = hit ? changed : text + prelude;
  cl_program program = driver->clCreateProgramWithSource(context, 1, &source, NULL, status);
  free(changed);
  free(text);
  return program;
}

static void install(void) { layer.clCreateProgramWithSource = create; }
