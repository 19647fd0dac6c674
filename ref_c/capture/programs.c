/* Records how each program is made: from source, from a binary that was seen to be built, or by linking others. */

static name stored_record(char *json) {
  name result = stored_text(json);
  free(json);
  return result;
}

static handle new_program(handle program, char *json) {
  name record = stored_record(json);
  return remember((struct object){program, PROGRAM, .source = record, .built = record});
}

static const char *record_of(handle program) {
  struct object *known = find(program, PROGRAM);
  return known ? known->built.text : "";
}

/* Appends to a JSON list's items. It frees both texts. */
static char *joined(char *items, char *item) {
  char *longer = items ? printed("%s,%s", items, item) : printed("%s", item);
  free(items), free(item);
  return longer;
}

static handle on_clCreateProgramWithSource(handle context, unsigned count, const char **parts, const size_t *sizes,
                                           int *status) {
  handle program = clCreateProgramWithSource(context, count, parts, sizes, status);
  if (!program) return NULL;
  char *source;
  size_t size;
  FILE *whole = open_memstream(&source, &size);
  for (unsigned i = 0; i < count; i++) fwrite(parts[i], 1, sizes && sizes[i] ? strnlen(parts[i], sizes[i]) : strlen(parts[i]), whole);
  fclose(whole);
  new_program(program, printed("{\"source\":\"%s\"}", stored(source, size).text));
  free(source);
  return program;
}

static handle on_clCreateProgramWithBinary(handle context, unsigned count, handle *devices, const size_t *sizes,
                                           const char **binaries, int *statuses, int *status) {
  handle program = clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses, status);
  return program ? new_program(program, printed("{\"binary\":\"%s\"}", name_of(*binaries, *sizes).text)) : NULL;
}

static handle on_clCreateProgramWithIL(handle context, const void *module, size_t size, int *status) {
  return new_program(clCreateProgramWithIL(context, module, size, status), printed("{}"));
}

static handle on_clCreateProgramWithBuiltInKernels(handle context, unsigned count, handle *devices, const char *names,
                                                   int *status) {
  return new_program(clCreateProgramWithBuiltInKernels(context, count, devices, names, status), printed("{}"));
}

/* This comes before the call, whose callback may already make kernels. */
static void note_build(handle program, const char *options, const char *headers) {
  struct object *known = find(program, PROGRAM);
  if (!known) return;
  char here[PATH_MAX];
  name folder_name = stored_text(getcwd(here, sizeof here));
  known->built = stored_record(printed("{\"inputs\":[\"%s\"],\"options\":\"%s\",\"folder\":\"%s\",\"headers\":[%s]}",
                                       known->source.text, stored_text(options).text, folder_name.text, headers));
}

static int on_clBuildProgram(handle program, unsigned count, handle *devices, const char *options, void *callback,
                             void *data) {
  note_build(program, options, "");
  return clBuildProgram(program, count, devices, options, callback, data);
}

static int on_clCompileProgram(handle program, unsigned count, handle *devices, const char *options, unsigned header_count,
                               handle *headers, const char **names, void *callback, void *data) {
  char *list = NULL;
  for (unsigned i = 0; headers && names && i < header_count; i++)
    list = joined(list, printed("[\"%s\",\"%s\"]", stored_text(names[i]).text, record_of(headers[i])));
  note_build(program, options, list ? list : "");
  free(list);
  return clCompileProgram(program, count, devices, options, header_count, headers, names, callback, data);
}

static handle on_clLinkProgram(handle context, unsigned count, handle *devices, const char *options, unsigned input_count,
                               handle *inputs, void *callback, void *data, int *status) {
  handle program = clLinkProgram(context, count, devices, options, input_count, inputs, callback, data, status);
  if (!program) return NULL;
  char *list = NULL;
  for (unsigned i = 0; i < input_count; i++) list = joined(list, printed("\"%s\"", record_of(inputs[i])));
  new_program(program, printed("{\"inputs\":[%s],\"options\":\"%s\",\"linked\":true}", list, stored_text(options).text));
  free(list);
  return program;
}

/* An application that asks for a binary may load it again, in this process or another. */
static int on_clGetProgramInfo(handle program, unsigned query, size_t size, void *value, size_t *size_out) {
  int status = clGetProgramInfo(program, query, size, value, size_out);
  unsigned count;
  if (status || query != CL_PROGRAM_BINARIES || !value) return status;
  if (clGetProgramInfo(program, CL_PROGRAM_NUM_DEVICES, sizeof count, &count, NULL) || !count) return status;
  size_t sizes[count];
  const char *record = record_of(program), **binaries = value;
  if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, NULL)) return status;
  for (unsigned i = 0; i < count; i++) {
    name binary = name_of(binaries[i], binaries[i] ? sizes[i] : 0);
    if (!exists("binaries", binary.text)) put("binaries", binary.text, record, strlen(record));
  }
  return status;
}
