/* Turns a sanitizer's complaint, a signal or an endless loop into a recorded fault and a jump out of the code. */
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

enum { TICKS_PER_SECOND = 100 };

struct dt_launch dt_launch;
static sigjmp_buf escape;
static unsigned last_fault;
static volatile sig_atomic_t running, ticks, idle_ticks, idle_limit;

/* Returns the fault's number, from 1. Of one fault at one place, only the first is kept. */
static unsigned record(struct dt_fault fault) {
  for (unsigned i = 0; i < dt_launch.fault_count; i++) {
    struct dt_fault *known = &dt_launch.faults[i];
    if (known->what == fault.what && known->line == fault.line && known->argument == fault.argument) return i + 1;
  }
  if (dt_launch.fault_count < DT_MAX_FAULTS) dt_launch.faults[dt_launch.fault_count++] = fault;
  return dt_launch.fault_count;
}

static _Noreturn void abandon(struct dt_fault fault) {
  running = 0;
  last_fault = record(fault);
  siglongjmp(escape, 1);
}

void dt_fail(int kind, const char *what) { abandon((struct dt_fault){kind, what, .argument = -1}); }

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
    if (running && ++idle_ticks > idle_limit) dt_fail(DT_UNDEFINED, "loops for too long, perhaps forever");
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

/* The clock counts CPU time, so a busy machine makes nothing look like a loop. */
static void set_clock(int on) {
  struct timeval tick = {0, on ? 1000000 / TICKS_PER_SECOND : 0};
  ticks = idle_ticks = 0;
  setitimer(ITIMER_PROF, &(struct itimerval){tick, tick}, NULL);
}
