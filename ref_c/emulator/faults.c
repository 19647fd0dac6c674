/* Records faults, and jumps out of the code that made one. */
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include "emulator/runtime.h"

enum { TICKS_PER_SECOND = 100 };

struct dt_launch dt_launch;
unsigned dt_place;
unsigned char dt_ran[DT_MAX_PLACES];
static sigjmp_buf escape;
static unsigned last_fault;
/* `ticks` counts from the start of dt_run, and `call_ticks` from that of the current lane, if there are lanes. */
static volatile sig_atomic_t running, ticks, call_ticks, call_limit;

/* Returns the fault's number, from 1. Of one fault at one place, only the first is kept. */
static unsigned record(struct dt_fault fault) {
  for (unsigned i = 0; i < dt_launch.fault_count; i++) {
    struct dt_fault *known = &dt_launch.faults[i];
    if (known->what == fault.what && known->line == fault.line && known->argument == fault.argument) return i + 1;
  }
  fault.place = fault.place ?: dt_place % DT_MAX_PLACES;
  if (dt_launch.fault_count < DT_MAX_FAULTS) dt_launch.faults[dt_launch.fault_count++] = fault;
  return dt_launch.fault_count;
}

static _Noreturn void abandon(struct dt_fault fault) {
  running = 0;
  last_fault = record(fault);
  siglongjmp(escape, 1);
}

void dt_fail(int kind, const char *what) { abandon((struct dt_fault){kind, what, .argument = -1}); }

void dt_check_set(int is_set) {
  if (!is_set) dt_fail(DT_UNDEFINED, "reads an uninitialized variable");
}

void dt_check_division(unsigned bad_lanes) {
  if (bad_lanes) dt_fail(DT_UNDEFINED, "divides by zero, or overflows in a division");
}

/* The clock counts CPU time, so a busy machine makes nothing look like a loop. */
static void set_clock(int on) {
  struct timeval tick = {0, on ? 1000000 / TICKS_PER_SECOND : 0};
  ticks = call_ticks = 0;
  setitimer(ITIMER_PROF, &(struct itimerval){tick, tick}, NULL);
}
