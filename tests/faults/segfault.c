/* Faults inside a function with the mangled name of a compiler pass, chosen by the program's text. */
#include "layer.h"

__attribute__((noinline)) void first(volatile int *p) __asm__("_ZN4llvm5First13runOnFunctionERNS_8FunctionE");
__attribute__((noinline)) void second(volatile int *p) __asm__("_ZN4pocl6Second3runERN4llvm8FunctionE");
void first(volatile int *p) { *p = 1; }
void second(volatile int *p) { *p = 2; }

static cl_program create(cl_context context, cl_uint count, const char **parts, const size_t *lengths, cl_int *status) {
  static int *volatile nowhere;
  if (strstr(parts[0], "first")) first(nowhere);
  if (strstr(parts[0], "second")) second(nowhere);
  return driver->clCreateProgramWithSource(context, count, parts, lengths, status);
}

static void install(void) { layer.clCreateProgramWithSource = create; }
