/* The emulator as Python sees it. cffi reads this file too, so it has no preprocessor lines.
   difftest/reference/emulator/launch.py repeats what it needs of the enums. */

enum dt_kind {
  DT_UNDEFINED = 1, /* undefined behaviour that has no kind of its own below */
  DT_OPEN,          /* the specification allows any result */
  DT_UNSUPPORTED,   /* the emulator cannot do what the kernel asks */
  DT_RACE,          /* within a work-group; the launch goes on, unless it is strict */
  DT_GROUP_RACE,    /* between work-groups; likewise */
  DT_DIVERGENCE,    /* the work-items of a group do not all reach the same barrier */
  DT_UNINITIALIZED, /* a strict launch reads local or `unset` memory that its group has not written */
  DT_STEP_LIMIT,    /* the launch takes more than `max_steps` or `seconds` */
};
enum dt_fusing { DT_UNFUSED, DT_FUSE_LEFT, DT_FUSE_RIGHT, DT_FUSE_ANY };
enum dt_rounding { DT_NEAREST, DT_LOWEST, DT_HIGHEST, DT_EITHER_END, DT_ANYWHERE, DT_ENUMERATED };
enum dt_limit { DT_MAX_FAULTS = 64, DT_MAX_ARGUMENTS = 128, DT_MAX_GROUP = 8192, DT_MAX_PLACES = 65536 };
enum dt_use { DT_WAS_READ = 1, DT_WAS_WRITTEN = 16 }; /* with the size of each floating type that was stored */

struct dt_fault {
  int kind;
  const char *what;
  const char *file; /* null if the place is unknown */
  unsigned line;
  int argument; /* the buffer concerned, or -1 */
  long offset;
  unsigned place, other_place; /* see `dt_place`; a race has two */
};

struct dt_launch {
  unsigned dimensions;
  size_t global_size[3], local_size[3], offset[3]; /* the last group of a dimension may be smaller */
  unsigned argument_count;
  char *arguments[DT_MAX_ARGUMENTS]; /* a buffer, or the bytes of a value */
  const void *images[DT_MAX_ARGUMENTS]; /* the `struct image` of each that is one */
  char unset[DT_MAX_ARGUMENTS];         /* whether a global buffer starts with no defined contents */
  char read_only[DT_MAX_ARGUMENTS];     /* whether no race is looked for in it, as it should not be written */
  size_t sub_group_size;                /* each is a run of linear local ids; 0 if it is not known */

  /* If `lanes` is not 0, that many independent work-items run, and `status` gets the number of each one's fault.
     With `ids`, lane j has that global id but finds its elements at index j. */
  size_t lanes;
  const size_t *ids;
  size_t strides[DT_MAX_ARGUMENTS];
  unsigned char *status;

  int once;       /* one call of the entry does the whole launch */
  int barriers;   /* the code has barriers, so each work-item needs its own stack */
  int checked;    /* dt_access checks each access against the regions */
  int tracked;    /* and looks for races */
  int strict;     /* one run must show that no order of work-items could give another result; see memory.c */
  double seconds; /* of CPU time, or 0 for no limit. A limit needs traps.c. */
  long max_steps; /* or 0 for no limit */

  /* If `sample` is not 0, it is the seed of an order of work-groups, of which only the first run. */
  unsigned sample;
  size_t sample_groups;  /* or 0 for no limit */
  double sample_seconds; /* likewise */

  /* What the specification leaves to the device. */
  unsigned order; /* of work-items: 0 forwards, 1 backwards, otherwise the seed of a shuffle */
  int local_fill; /* the byte that local memory starts with */
  int fusing, rounding;
  int nan_bits;        /* 0 for the host's NaNs; 1 and 2 each give every NaN a fixed pattern, and they differ */
  unsigned long trial; /* the seed of random roundings, or the number of an enumerated one; each lane adds its own */
  int flushed_sizes;   /* the sum of the sizes of the types whose subnormals may be flushed */
  int finite_only, relaxed;
  double noise; /* see noise.h */

  /* The results. */
  size_t lanes_done, groups_done;
  size_t roundings;                     /* see noise.h: the most that one result can depend on */
  unsigned char uses[DT_MAX_ARGUMENTS]; /* the sum of those of `enum dt_use` that apply */
  long steps;          /* calls of dt_step and barriers, over all work-items */
  int subnormal_sizes; /* if strict, the sum of the sizes of the types in which flushing could change a result */
  double combinations; /* of the roundings that were met; with lanes, the most of any one */
  unsigned fault_count;
  struct dt_fault faults[DT_MAX_FAULTS];
};

extern struct dt_launch dt_launch;
extern unsigned char dt_ran[DT_MAX_PLACES]; /* the code sets that of each place that it reaches */
void dt_run(void (*entry)(char **arguments));
void dt_forget_regions(void);
void dt_add_region(char *start, size_t size, int local, int argument);
char *dt_guarded(unsigned argument, size_t size, int at_start); /* in traps.c */

/* The code to be run defines these. */
void dt_entry(char **arguments); /* runs the current work-item */
void dt_add_variables(void);     /* adds a region for each of its own variables that is not private */
