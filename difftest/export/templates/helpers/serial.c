/* An atomic operation takes its cell from the old value that it returned to a new one. */
struct step {
  cl_long from, to;
  size_t taken; /* in the first of the sorted steps from a value: how many of them have been walked */
};

static int by_from(const void *a, const void *b) {
  cl_long x = ((const struct step *)a)->from, y = ((const struct step *)b)->from;
  return (x > y) - (x < y);
}

/* A step from this value that has not been walked yet, or NULL. */
static struct step *take_step(struct step *steps, size_t n, cl_long from) {
  size_t low = 0, high = n;
  while (low < high)
    if (steps[(low + high) / 2].from < from)
      low = (low + high) / 2 + 1;
    else
      high = (low + high) / 2;
  if (low == n || steps[low].from != from)
    return NULL;
  size_t next = low + steps[low].taken;
  if (next == n || steps[next].from != from)
    return NULL;
  steps[low].taken++;
  return &steps[next];
}

/* A serial order is a trail through all n steps from `first` to `last`. With one more step, back from `last` to
 * `first`, that is an Euler circuit, which Hierholzer's algorithm finds if there is one. */
static void expect_serial_order(const char *name, size_t cell, cl_long first, cl_long last, struct step *steps, size_t n) {
  steps[n].from = last;
  steps[n++].to = first;
  qsort(steps, n, sizeof(*steps), by_from);
  for (size_t i = 0; i < n; i++)
    steps[i].taken = 0;
  cl_long *reached = (cl_long *)malloc((n + 1) * sizeof(cl_long));
  size_t walked = 0;
  int closed = 1;
  reached[0] = first;
  for (size_t start = 0; start <= walked && closed; start++) {
    cl_long at = reached[start];
    for (struct step *step; (step = take_step(steps, n, at)) != NULL;)
      reached[++walked] = at = step->to;
    closed = at == reached[start];
  }
  free(reached);
  if ((!closed || walked < n) && wrong++ < 8)
    printf("%s[%zu]: expected a serial order of %zu operations from %lld, actual: none gives their old values "
           "and the final %lld\n", name, cell, n - 1, (long long)first, (long long)last);
}
