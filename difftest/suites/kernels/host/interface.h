/* The runtime as Python sees it. cffi reads this file too, so it has no preprocessor lines. */

enum dt_kind {
  DT_UNDEFINED = 1, /* the code is at fault */
  DT_OPEN,          /* the specification allows any result */
  DT_UNSUPPORTED,   /* the host lacks a built-in */
  DT_RACE,          /* within a work-group; the launch goes on */
  DT_GROUP_RACE,    /* between work-groups; the launch goes on */
};
enum dt_fusing { DT_UNFUSED, DT_FUSE_LEFT, DT_FUSE_RIGHT, DT_FUSE_ANY };
enum dt_rounding { DT_NEAREST, DT_LOWEST, DT_HIGHEST, DT_EITHER_END, DT_ANYWHERE, DT_BY_TICKET };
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
  size_t global_size[3], local_size[3], offset[3];
  unsigned argument_count;
  char *arguments[DT_MAX_ARGUMENTS]; /* a buffer, or the bytes of a value */

  /* If `lanes` is not 0, that many independent work-items run, and `status` gets the number of each one's fault.
     With `ids`, lane j has that global id but finds its elements at index j. */
  size_t lanes;
  const size_t *ids;
  size_t strides[DT_MAX_ARGUMENTS];
  unsigned char *status;

  int once;     /* the entry does the whole launch by itself */
  int barriers; /* so each work-item needs its own stack */
  int checked;  /* accesses are held against the regions */
  double seconds;

  /* What the specification leaves to the device. */
  unsigned order; /* 0 forwards, 1 backwards, otherwise the seed of a shuffle */
  int local_fill;
  int fusing, rounding, nan_bits;
  unsigned long ticket; /* lanes take consecutive ones */
  int flushed_sizes; /* the sum of the sizes of the types whose subnormals may be flushed */
  int finite_only, relaxed;

  size_t lanes_done;
  double combinations; /* of the roundings that were met; with lanes, the most of any one */
  unsigned fault_count;
  struct dt_fault faults[DT_MAX_FAULTS];
};

extern struct dt_launch dt_launch;
void dt_run(void (*entry)(char **arguments));
void dt_forget_regions(void);
void dt_add_region(char *start, size_t size, int local, int argument);
char *dt_guarded(unsigned argument, size_t size, int at_start);

/* Each compiled kernel or twin has these. */
void dt_entry(char **arguments);
void dt_add_variables(void);
