/* Prints the native stack when the process faults or aborts. failures.py reads what it prints. */
#define _GNU_SOURCE
#include <execinfo.h>
#include <signal.h>
#include <stddef.h>
#include <unistd.h>

enum { FRAMES = 40, STACK_BYTES = 1 << 16 };
static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGTRAP};

static void print_stack(int signal_number) {
  static const char heading[] = "\nNative stack:\n";
  void *frames[FRAMES];
  if (write(STDERR_FILENO, heading, sizeof heading - 1) > 0)
    backtrace_symbols_fd(frames, backtrace(frames, FRAMES), STDERR_FILENO);
  raise(signal_number);
}

void watch_for_faults(void) {
  static char stack[STACK_BYTES];
  void *frame;
  backtrace(&frame, 1); /* loads the unwinder now, as that allocates */
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  struct sigaction action = {.sa_handler = print_stack, .sa_flags = SA_ONSTACK | SA_RESETHAND | SA_NODEFER};
  for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) sigaction(fatal[i], &action, NULL);
}
