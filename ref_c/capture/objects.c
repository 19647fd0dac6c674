/* What the layer knows of the application's objects, and the calls that make memory objects, samplers and events. */
#include <pthread.h>
#include <search.h>

enum kind { UNSET, VALUE, LOCAL, MEMORY, SAMPLER, SVM, PROGRAM, KERNEL };

struct argument {
  enum kind kind;
  size_t size;
  void *bytes; /* of the value, which may be a handle or a pointer */
};

/* A new object at the address of an old one replaces it. */
struct object {
  handle handle;
  enum kind kind;
  size_t size;         /* of SVM; or a kernel's count of arguments */
  unsigned sampler[3]; /* its three properties */
  name source, built;  /* of a program: the records of what it was made from, and of its last build */
  struct tally *tally; /* of a kernel */
  struct argument *arguments;
  int has_inner_pointers;
};

/* It guards the trees. OpenCL lets only one thread at a time change a program or a kernel. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *objects, *allocations;
static int pending_user_events;

static int by_handle(const void *a, const void *b) {
  uintptr_t one = (uintptr_t)((const struct object *)a)->handle, other = (uintptr_t)((const struct object *)b)->handle;
  return (one > other) - (one < other);
}

/* Allocations that overlap are equal. */
static int by_range(const void *a, const void *b) {
  const struct object *one = a, *other = b;
  uintptr_t first = (uintptr_t)one->handle, second = (uintptr_t)other->handle;
  return (first >= second + other->size) - (first + one->size <= second);
}

static struct object *find(handle wanted, enum kind kind) {
  struct object key = {wanted, .size = 1};
  pthread_mutex_lock(&lock);
  struct object **node = kind == SVM ? tfind(&key, &allocations, by_range) : tfind(&key, &objects, by_handle);
  struct object *found = node && (*node)->kind == kind ? *node : NULL;
  pthread_mutex_unlock(&lock);
  return found;
}

static void discard(struct object *old, void **tree, int (*compare)(const void *, const void *)) {
  tdelete(old, tree, compare);
  for (size_t i = 0; old->arguments && i < old->size; i++) free(old->arguments[i].bytes);
  free(old->arguments), free(old);
}

static handle remember(struct object fresh) {
  if (!fresh.handle) return NULL;
  void **tree = fresh.kind == SVM ? &allocations : &objects;
  int (*compare)(const void *, const void *) = fresh.kind == SVM ? by_range : by_handle;
  struct object *kept = memcpy(malloc(sizeof fresh), &fresh, sizeof fresh), **node;
  pthread_mutex_lock(&lock);
  while ((node = tsearch(kept, tree, compare)) && *node != kept) discard(*node, tree, compare);
  pthread_mutex_unlock(&lock);
  return fresh.handle;
}

/* Otherwise a number that happens to equal its old address would be taken for it. */
static void forget_memory(handle memory, void *unused) {
  pthread_mutex_lock(&lock);
  struct object **node = tfind(&(struct object){memory}, &objects, by_handle);
  if (node) discard(*node, &objects, by_handle);
  pthread_mutex_unlock(&lock);
}

static handle new_memory(handle memory) {
  if (memory) clSetMemObjectDestructorCallback(memory, forget_memory, NULL);
  return remember((struct object){memory, MEMORY});
}

static handle new_sampler(handle sampler) {
  struct object fresh = {sampler, SAMPLER};
  for (int i = 0; sampler && i < 3; i++)
    clGetSamplerInfo(sampler, CL_SAMPLER_NORMALIZED_COORDS + i, sizeof *fresh.sampler, &fresh.sampler[i], NULL);
  return remember(fresh);
}

static handle on_clCreateBuffer(handle context, flags how, size_t size, void *host, int *status) {
  return new_memory(clCreateBuffer(context, how, size, host, status));
}

static handle on_clCreateBufferWithProperties(handle context, void *list, flags how, size_t size, void *host, int *status) {
  return new_memory(clCreateBufferWithProperties(context, list, how, size, host, status));
}

static handle on_clCreateSubBuffer(handle parent, flags how, unsigned type, void *region, int *status) {
  return new_memory(clCreateSubBuffer(parent, how, type, region, status));
}

static handle on_clCreateImage(handle context, flags how, void *format, void *shape, void *host, int *status) {
  return new_memory(clCreateImage(context, how, format, shape, host, status));
}

static handle on_clCreateImageWithProperties(handle context, void *list, flags how, void *format, void *shape, void *host,
                                             int *status) {
  return new_memory(clCreateImageWithProperties(context, list, how, format, shape, host, status));
}

static handle on_clCreateImage2D(handle context, flags how, void *format, size_t width, size_t height, size_t pitch,
                                 void *host, int *status) {
  return new_memory(clCreateImage2D(context, how, format, width, height, pitch, host, status));
}

static handle on_clCreateImage3D(handle context, flags how, void *format, size_t width, size_t height, size_t depth,
                                 size_t row_pitch, size_t slice_pitch, void *host, int *status) {
  return new_memory(clCreateImage3D(context, how, format, width, height, depth, row_pitch, slice_pitch, host, status));
}

static handle on_clCreateSampler(handle context, unsigned normalized, unsigned addressing, unsigned filter, int *status) {
  return new_sampler(clCreateSampler(context, normalized, addressing, filter, status));
}

static handle on_clCreateSamplerWithProperties(handle context, void *list, int *status) {
  return new_sampler(clCreateSamplerWithProperties(context, list, status));
}

static void *on_clSVMAlloc(handle context, flags how, size_t size, unsigned alignment) {
  return remember((struct object){clSVMAlloc(context, how, size, alignment), SVM, size});
}

static handle on_clCreateUserEvent(handle context, int *status) {
  handle event = clCreateUserEvent(context, status);
  __atomic_add_fetch(&pending_user_events, event != NULL, __ATOMIC_SEQ_CST);
  return event;
}

static int on_clSetUserEventStatus(handle event, int state) {
  int status = clSetUserEventStatus(event, state);
  __atomic_sub_fetch(&pending_user_events, !status, __ATOMIC_SEQ_CST);
  return status;
}
