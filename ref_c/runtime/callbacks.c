/* Each callback writes to a log of three ints: how often it was called, with what status, and in which turn. */
#include <unistd.h>
#ifndef LINKAGE
#define LINKAGE static inline
#endif
struct _cl_context;
struct _cl_event;
struct _cl_mem;
struct _cl_program;

static inline void note_call(void *data, int status)
{
  static int turn;
  int *entry = (int *)data;
  if (!entry)
    return;
  entry[1] = status;
  entry[2] = __atomic_add_fetch(&turn, 1, __ATOMIC_SEQ_CST);
  __atomic_add_fetch(entry, 1, __ATOMIC_SEQ_CST);
}

LINKAGE void on_event(struct _cl_event *event, int status, void *data) { (void)event, note_call(data, status); }
LINKAGE void on_context(struct _cl_context *context, void *data) { (void)context, note_call(data, 0); }
LINKAGE void on_mem(struct _cl_mem *memory, void *data) { (void)memory, note_call(data, 0); }
LINKAGE void on_program(struct _cl_program *program, void *data) { (void)program, note_call(data, 0); }
LINKAGE void on_native(void *arguments) { note_call(*(void **)arguments, 0); }
LINKAGE void on_error(const char *text, const void *detail, size_t size, void *data)
{
  (void)text, (void)detail, (void)size, note_call(data, 0);
}

/* A callback may come late. This gives it a second, or longer on a busy machine. */
LINKAGE void await_callback(void *data)
{
  for (int naps = 0; naps < 2000 && !__atomic_load_n((int *)data, __ATOMIC_SEQ_CST); naps++)
    usleep(500);
}
