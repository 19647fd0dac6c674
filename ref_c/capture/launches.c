/* Records a few launches of each kernel. That is done before the launch, which may crash. */

/* The reasons are keys of LEFT_OUT in difftest/capture/records.py. */
static const char *obstacle(const struct object *kernel) {
  size_t total = 0;
  if (__atomic_load_n(&pending_user_events, __ATOMIC_SEQ_CST) > 0) return "user-event"; /* a read might wait forever */
  if (kernel->has_inner_pointers) return "pointers";
  for (struct argument *one = kernel->arguments; one < kernel->arguments + kernel->size; one++) {
    struct memory memory = memory_of(one);
    if (one->kind == UNSET || (one->kind == SVM && !memory.handle)) return "unseen";
    total += memory.size;
  }
  return total > most_bytes_of_launch ? "large" : *bytes_used + total > most_bytes ? "full" : NULL;
}

static char *recorded_argument(const struct launch *launch, const struct argument *argument) {
  if (argument->kind == LOCAL) return printed("{\"is\":\"Local\",\"size\":%zu}", argument->size);
  struct memory memory = memory_of(argument);
  if (memory.handle) return recorded_memory(launch, &memory);
  struct object *known = argument->size == sizeof(handle) ? find(*(handle *)argument->bytes, SAMPLER) : NULL;
  if (known) return printed("{\"is\":\"Sampler\",\"properties\":[%u,%u,%u]}", known->sampler[0], known->sampler[1], known->sampler[2]);
  return printed("{\"is\":\"Value\",\"data\":\"%s\"}", stored(argument->bytes, argument->size).text);
}

static void print_sizes(FILE *json, const char *key, const size_t *sizes, unsigned count) {
  for (unsigned i = 0; sizes && i < count; i++) {
    if (!i) fprintf(json, ",\"%s\":[", key);
    fprintf(json, "%zu%c", sizes[i], i + 1 < count ? ',' : ']');
  }
}

/* Gives the file's name, or null if the launch is left out. Then the file says why. */
static char *record(const struct launch *launch, const struct object *kernel, size_t slot) {
  const struct tally *tally = kernel->tally;
  const char *reason = obstacle(kernel);
  char *arguments = NULL, *text;
  size_t size;
  for (size_t i = 0; !reason && i < kernel->size; i++) {
    char *one = recorded_argument(launch, &kernel->arguments[i]);
    if (one) arguments = joined(arguments, one);
    else reason = "unreadable";
  }
  FILE *json = open_memstream(&text, &size);
  fprintf(json, "{\"kernel\":\"%s\",\"program\":\"%s\"", tally->function.text, tally->program.text);
  print_sizes(json, "global_size", launch->global_size, launch->dimensions);
  print_sizes(json, "local_size", launch->local_size, launch->dimensions);
  print_sizes(json, "offset", launch->offset, launch->dimensions);
  if (reason) fprintf(json, ",\"left_out\":\"%s\"}", reason);
  else fprintf(json, ",\"arguments\":[%s]}", arguments ? arguments : "");
  fclose(json);
  char *file = reason ? printed("%s.%s", tally->key.text, reason) : printed("%s.%zu", tally->key.text, slot);
  if (!exists("launches", file)) put("launches", file, text, size);
  free(arguments), free(text);
  if (!reason) return file;
  free(file);
  return NULL;
}

/* The first of the kernel's files that no process has written yet, or `most_launches`. */
static size_t free_slot(const struct tally *tally) {
  size_t slot = 0;
  for (int taken = 1; taken && slot < most_launches; slot += taken) {
    char *file = printed("%s.%zu", tally->key.text, slot);
    taken = exists("launches", file);
    free(file);
  }
  return slot;
}

/* Launches 1, 2, 16, 128 and so on are kept, since early ones often see only initial values. */
static char *record_if_due(const struct launch *launch) {
  struct object *kernel = find(launch->kernel, KERNEL);
  if (!kernel || !launch->global_size || launch->dimensions - 1 > 2) return NULL;
  for (unsigned i = 0; i < launch->dimensions; i++)
    if (!launch->global_size[i]) return NULL;
  struct tally *tally = kernel->tally;
  size_t number = __atomic_add_fetch(&tally->launches, 1, __ATOMIC_RELAXED), due = __atomic_load_n(&tally->next_kept, __ATOMIC_RELAXED);
  /* One thread at a time takes the turn, and the others go on without waiting. */
  if (number < due || !__atomic_compare_exchange_n(&tally->next_kept, &due, SIZE_MAX, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) return NULL;
  size_t slot = free_slot(tally);
  if (slot == most_launches) return NULL;
  char *file = record(launch, kernel, slot);
  __atomic_store_n(&tally->next_kept, file && number > 1 ? 8 * number : number + 1 + number / 8, __ATOMIC_RELEASE);
  return file;
}

/* A launch that the driver refuses never ran, and may be invalid. */
static int keep_unless_refused(char *file, int status) {
  char *path = file && status ? printed("launches/%s", file) : NULL;
  if (path) unlinkat(folder, path, 0);
  free(file), free(path);
  return status;
}

static int on_clEnqueueNDRangeKernel(handle queue, handle kernel, unsigned dimensions, const size_t *offset,
                                     const size_t *global, const size_t *local, unsigned count, const handle *list,
                                     handle *event) {
  char *file = record_if_due(&(struct launch){queue, kernel, dimensions, offset, global, local, count, list});
  return keep_unless_refused(file, clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, list, event));
}

static int on_clEnqueueTask(handle queue, handle kernel, unsigned count, const handle *list, handle *event) {
  static const size_t one = 1;
  char *file = record_if_due(&(struct launch){queue, kernel, 1, NULL, &one, &one, count, list});
  return keep_unless_refused(file, clEnqueueTask(queue, kernel, count, list, event));
}
