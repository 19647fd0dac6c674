/* The emulator as Python sees it. cffi reads this file too, so it has no preprocessor lines.
   difftest/reference/emulator/launch.py repeats the first three enums. */

enum dt_kind {
  DT_UNDEFINED = 1, /* undefined behaviour that has no kind of its own below */
  DT_OPEN,          /* the specification allows any result */
  DT_UNSUPPORTED,   /* the emulator cannot do what the kernel asks */
  DT_RACE,          /* within a work-group; the launch goes on, unless it is strict */
  DT_GROUP_RACE,    /* between work-groups; likewise */
  DT_DIVERGENCE,    /* the work-items of a group do not all reach the same barrier */
  DT_UNINITIALIZED, /* a strict launch reads local or `unset` memory that its group has not written */
  DT_STEP_LIMIT,    /* the launch takes more than `max_steps` */
};
enum dt_fusing { DT_UNFUSED, DT_FUSE_LEFT, DT_FUSE_RIGHT, DT_FUSE_ANY };
enum dt_rounding { DT_NEAREST, DT_LOWEST, DT_HIGHEST, DT_EITHER_END, DT_ANYWHERE, DT_ENUMERATED };
enum dt_limit { DT_MAX_FAULTS = 64, DT_MAX_ARGUMENTS = 128, DT_MAX_GROUP = 8192 };

struct dt_fault {
  int kind;
  const char *what;
  const char *file; /* null if the place is unknown */
  unsigned line;
  int argument; /* the buffer concerned, or -1 */
  long offset;
};

struct dt_launch {
  unsigned dimensions;
  size_t global_size[3], local_size[3], offset[3]; /* the last group of a dimension may be smaller */
  unsigned argument_count;
  char *arguments[DT_MAX_ARGUMENTS]; /* a buffer, or the bytes of a value */
  const void *images[DT_MAX_ARGUMENTS]; /* the `struct image` of each that is one */
  char unset[DT_MAX_ARGUMENTS];         /* whether a global buffer starts with no defined contents */

  /* If `lanes` is not 0, that many independent work-items run, and `status` gets the number of each one's fault.
     With `ids`, lane j has that global id but finds its elements at index j. */
  size_t lanes;
  const size_t *ids;
  size_t strides[DT_MAX_ARGUMENTS];
  unsigned char *status;

  int once;       /* one call of the entry does the whole launch */
  int barriers;   /* the code has barriers, so each work-item needs its own stack */
  int checked;    /* dt_access checks each access against the regions */
  int strict;     /* one run must show that no order of work-items could give another result; see memory.c */
  double seconds; /* of CPU time, or 0 for no limit. A limit needs traps.c. */
  long max_steps; /* or 0 for no limit */

  /* What the specification leaves to the device. */
  unsigned order; /* of work-items: 0 forwards, 1 backwards, otherwise the seed of a shuffle */
  int local_fill; /* the byte that local memory starts with */
  int fusing, rounding;
  int nan_bits;        /* 0 for the host's NaNs; 1 and 2 each give every NaN a fixed pattern, and they differ */
  unsigned long trial; /* the seed of random roundings, or the number of an enumerated one; each lane adds its own */
  int flushed_sizes;   /* the sum of the sizes of the types whose subnormals may be flushed */
  int finite_only, relaxed;

  /* The results. */
  size_t lanes_done;
  long steps;          /* calls of dt_step and barriers, over all work-items */
  int subnormal_sizes; /* if strict, the sum of the sizes of the types in which flushing could change a result */
  double combinations; /* of the roundings that were met; with lanes, the most of any one */
  unsigned fault_count;
  struct dt_fault faults[DT_MAX_FAULTS];
};

extern struct dt_launch dt_launch;
void dt_run(void (*entry)(char **arguments));
void dt_forget_regions(void);
void dt_add_region(char *start, size_t size, int local, int argument);
char *dt_guarded(unsigned argument, size_t size, int at_start); /* in traps.c */

/* The code to be run defines these. */
void dt_entry(char **arguments); /* runs the current work-item */
void dt_add_variables(void);     /* adds a region for each of its own variables that is not private */
