/* Keeps each kernel's arguments as they were last set. */

/* There is one for all kernel objects of the same name and program. */
struct tally {
  name key, function, program;
  size_t launches, next_kept; /* counted in this process */
};

static int by_key(const void *a, const void *b) {
  return strcmp(((const struct tally *)a)->key.text, ((const struct tally *)b)->key.text);
}

static struct tally *tally_of(handle kernel) {
  static void *tallies;
  handle program = NULL;
  size_t size = 0;
  clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
  clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size);
  char *function = calloc(size + 1, 1);
  clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, function, NULL);
  char *both = printed("%s %s", record_of(program), function);
  struct tally *fresh = calloc(1, sizeof *fresh);
  fresh->key = name_of(both, strlen(both));
  strcpy(fresh->program.text, record_of(program));
  pthread_mutex_lock(&lock);
  struct tally *known = *(struct tally **)tsearch(fresh, &tallies, by_key);
  if (known == fresh) fresh->function = stored_text(function);
  else free(fresh);
  pthread_mutex_unlock(&lock);
  free(function), free(both);
  return known;
}

static handle new_kernel(handle kernel) {
  unsigned count = 0;
  if (!kernel) return NULL;
  clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
  struct argument *unset = calloc(count + 1, sizeof *unset);
  return remember((struct object){kernel, KERNEL, count, .tally = tally_of(kernel), .arguments = unset});
}

static void set_argument(handle kernel, unsigned index, enum kind kind, size_t size, const void *value) {
  struct object *known = find(kernel, KERNEL);
  if (!known || index >= known->size) return;
  struct argument *argument = &known->arguments[index];
  argument->kind = kind, argument->size = size;
  if (value) argument->bytes = memcpy(realloc(argument->bytes, size + 1), value, size);
}

static handle on_clCreateKernel(handle program, const char *function, int *status) {
  return new_kernel(clCreateKernel(program, function, status));
}

static int on_clCreateKernelsInProgram(handle program, unsigned room, handle *kernels, unsigned *count_out) {
  unsigned count = 0;
  int status = clCreateKernelsInProgram(program, room, kernels, &count);
  if (count_out) *count_out = count;
  for (unsigned i = 0; !status && kernels && i < count; i++) new_kernel(kernels[i]);
  return status;
}

static handle on_clCloneKernel(handle kernel, int *status) {
  handle clone = new_kernel(clCloneKernel(kernel, status));
  struct object *known = find(kernel, KERNEL);
  if (!clone || !known) return clone;
  for (size_t i = 0; i < known->size; i++) {
    struct argument *one = &known->arguments[i];
    set_argument(clone, i, one->kind, one->size, one->kind == LOCAL ? NULL : one->bytes);
  }
  find(clone, KERNEL)->has_inner_pointers = known->has_inner_pointers;
  return clone;
}

static int on_clSetKernelArg(handle kernel, unsigned index, size_t size, const void *value) {
  int status = clSetKernelArg(kernel, index, size, value);
  if (!status) set_argument(kernel, index, value ? VALUE : LOCAL, size, value);
  return status;
}

static int on_clSetKernelArgSVMPointer(handle kernel, unsigned index, const void *pointer) {
  int status = clSetKernelArgSVMPointer(kernel, index, pointer);
  if (!status) set_argument(kernel, index, pointer ? SVM : VALUE, sizeof pointer, &pointer);
  return status;
}

static int on_clSetKernelExecInfo(handle kernel, unsigned what, size_t size, const void *value) {
  struct object *known = find(kernel, KERNEL);
  if (known && what == CL_KERNEL_EXEC_INFO_SVM_PTRS) known->has_inner_pointers = size > 0;
  return clSetKernelExecInfo(kernel, what, size, value);
}
