#include <pthread.h>

static pthread_barrier_t thread_start;

static void *run_thread(void *function) {
  pthread_barrier_wait(&thread_start);
  (*(void (**)(void))function)();
  return NULL;
}

/* Runs each function on a thread of its own, and waits for them all. Ends the trial if one found something wrong. */
#define RUN_AT_ONCE(...) \
  do { \
    void (*functions_[])(void) = {__VA_ARGS__}; \
    pthread_t threads_[sizeof(functions_) / sizeof(*functions_)]; \
    const size_t count_ = sizeof(threads_) / sizeof(*threads_); \
    pthread_barrier_init(&thread_start, NULL, count_); \
    for (size_t i = 0; i < count_; i++) \
      pthread_create(&threads_[i], NULL, run_thread, &functions_[i]); \
    for (size_t i = 0; i < count_; i++) \
      pthread_join(threads_[i], NULL); \
    pthread_barrier_destroy(&thread_start); \
    if (wrong) \
      return; \
  } while (0)
