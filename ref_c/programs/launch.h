/* The interface of launch.c. cffi reads this file too, so it has no directives. */
struct region {
  void *data;
  unsigned size;
  int space; /* LOCAL, GLOBAL, or 0 for a scalar argument */
};

struct outcome {
  const char *undefined; /* what the run did that OpenCL leaves undefined, or null */
  long steps;            /* loop iterations and barriers, over all work-items */
  int float_denormals;   /* whether flushing could have changed a result */
  int double_denormals;
};

/* Runs `kernel` for every work-item, and gives up once it has taken more than `max_steps`. */
struct outcome launch(void (*kernel)(void), const unsigned local[3], const unsigned groups[3], const unsigned offset[3],
                      const struct region *regions, int count, long max_steps);
