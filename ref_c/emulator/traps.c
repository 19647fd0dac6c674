/* Catches what users' code does wrong without calling the emulator: signals, and the reports of sanitizers.
   It takes over the process's signal handlers, so it must stay out of a process that holds a driver. */
#include <sys/mman.h>
#include <unistd.h>

/* gcc and clang both begin a check's data with its place in the source. */
struct place {
  const char *file;
  unsigned line;
};
#define CHECK(name, what)                                                    \
  void __ubsan_handle_##name##_abort(struct place *place) {                  \
    abandon((struct dt_fault){DT_UNDEFINED, what, place->file, place->line, -1}); \
  }
CHECK(add_overflow, "overflows in a signed addition")
CHECK(sub_overflow, "overflows in a signed subtraction")
CHECK(mul_overflow, "overflows in a signed multiplication")
CHECK(negate_overflow, "overflows in a negation")
CHECK(divrem_overflow, "divides by zero, or overflows in a division")
CHECK(shift_out_of_bounds, "shifts by a negative count, or by the type's width or more")
CHECK(out_of_bounds, "indexes an array out of bounds")
CHECK(float_cast_overflow, "converts a value that overflows the integer type")
CHECK(invalid_builtin, "passes zero to a bit-counting built-in")

static void on_signal(int number) {
  if (number == SIGPROF) {
    ticks++;
    if (running && ++call_ticks > call_limit) dt_fail(DT_STEP_LIMIT, "loops for too long, perhaps forever");
    return;
  }
  if (!running) signal(number, SIG_DFL), raise(number);
  dt_fail(DT_UNDEFINED, number == SIGFPE    ? "divides by zero, or overflows in a division"
                        : number == SIGABRT ? "aborts"
                        : number == SIGILL || number == SIGTRAP ? "traps, probably on an index out of bounds"
                                                                : "crashes on an access out of bounds");
}

__attribute__((constructor)) static void catch_signals(void) {
  static char stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK | SA_NODEFER | SA_RESTART};
  int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPROF};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) sigaction(numbers[i], &action, NULL);
}

/* Memory that starts or ends right at a large range where every access faults. It lasts until the next call for the
   same argument. */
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
    if (needed < slots[argument].open) madvise(middle + needed, slots[argument].open - needed, MADV_DONTNEED);
    mprotect(middle, slots[argument].open, PROT_NONE);
    mprotect(middle, slots[argument].open = needed, PROT_READ | PROT_WRITE);
  }
  return at_start ? middle : middle + needed - size;
}
