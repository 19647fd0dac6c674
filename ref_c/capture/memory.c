/* Reads the buffers, images and SVM that a launch will start from. */

struct launch {
  handle queue, kernel;
  unsigned dimensions;
  const size_t *offset, *global_size, *local_size;
  unsigned wait_count;
  const handle *wait_list;
};

struct memory {
  handle handle, root; /* `root` is the allocation that it lies in, from byte `origin` */
  size_t size, origin, region[3];
  unsigned type, format[2]; /* SVM has no type */
  flags flags;
};

static size_t image_number(handle image, unsigned query) {
  size_t value = 0;
  clGetImageInfo(image, query, sizeof value, &value, NULL);
  return value;
}

static void measure_image(struct memory *image) {
  size_t layers = image_number(image->handle, CL_IMAGE_ARRAY_SIZE);
  for (int axis = 0; axis < 3; axis++) image->region[axis] = image_number(image->handle, CL_IMAGE_WIDTH + axis) ?: 1;
  if (layers) image->region[image->type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? 1 : 2] = layers;
  image->size = image_number(image->handle, CL_IMAGE_ELEMENT_SIZE) * image->region[0] * image->region[1] * image->region[2];
  clGetImageInfo(image->handle, CL_IMAGE_FORMAT, sizeof image->format, image->format, NULL);
}

/* Its handle is null if the argument is no memory that the layer knows. */
static struct memory memory_of(const struct argument *argument) {
  struct memory found = {0};
  handle value = argument->kind != LOCAL && argument->size == sizeof value ? *(handle *)argument->bytes : NULL;
  struct object *known = find(value, argument->kind == SVM ? SVM : MEMORY);
  if (!known) return found;
  found.handle = found.root = value;
  if (known->kind == SVM) {
    found.root = known->handle, found.origin = (char *)value - (char *)known->handle;
    found.size = known->size - found.origin;
    return found;
  }
  clGetMemObjectInfo(value, CL_MEM_TYPE, sizeof found.type, &found.type, NULL);
  clGetMemObjectInfo(value, CL_MEM_FLAGS, sizeof found.flags, &found.flags, NULL);
  clGetMemObjectInfo(value, CL_MEM_SIZE, sizeof found.size, &found.size, NULL);
  if (found.type != CL_MEM_OBJECT_BUFFER) measure_image(&found);
  for (handle parent;; found.root = parent) {
    size_t origin = 0;
    if (clGetMemObjectInfo(found.root, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof parent, &parent, NULL) || !parent) return found;
    clGetMemObjectInfo(found.root, CL_MEM_OFFSET, sizeof origin, &origin, NULL);
    found.origin += origin;
  }
}

/* The read waits for all that the launch waits for. Gives OpenCL's status. */
static int read_memory(const struct launch *launch, const struct memory *memory, void *bytes) {
  static const size_t corner[3];
  handle queue = launch->queue, from = memory->handle, context = NULL, copied;
  int is_buffer = memory->type == CL_MEM_OBJECT_BUFFER, status;
#define IN_TURN launch->wait_count, launch->wait_list
  if (!memory->type) return clEnqueueSVMMemcpy(queue, 1, bytes, from, memory->size, IN_TURN, NULL);
  if (!(memory->flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS)))
    return is_buffer ? clEnqueueReadBuffer(queue, from, 1, 0, memory->size, bytes, IN_TURN, NULL)
                     : clEnqueueReadImage(queue, from, 1, corner, memory->region, 0, 0, bytes, IN_TURN, NULL);
  clGetMemObjectInfo(from, CL_MEM_CONTEXT, sizeof context, &context, NULL);
  handle readable = clCreateBuffer(context, 0, memory->size, NULL, &status);
  if (status) return status;
  status = is_buffer ? clEnqueueCopyBuffer(queue, from, readable, 0, 0, memory->size, IN_TURN, &copied)
                     : clEnqueueCopyImageToBuffer(queue, from, readable, corner, memory->region, 0, IN_TURN, &copied);
  if (!status) {
    status = clEnqueueReadBuffer(queue, readable, 1, 0, memory->size, bytes, 1, &copied, NULL);
    clReleaseEvent(copied);
  }
  clReleaseMemObject(readable);
  return status;
}

/* As JSON, or null if it cannot be read or stored. */
static char *recorded_memory(const struct launch *launch, const struct memory *memory) {
  char *bytes = malloc(memory->size + 1), *json = NULL;
  name data = bytes && !read_memory(launch, memory, bytes) ? stored(bytes, memory->size) : (name){"none"};
  if (exists("data", data.text))
    json = printed("{\"is\":\"Memory\",\"data\":\"%s\",\"root\":%" PRIuPTR ",\"origin\":%zu,\"type\":%u,\"flags\":%" PRIu64
                   ",\"format\":[%u,%u],\"shape\":[%zu,%zu,%zu]}",
                   data.text, (uintptr_t)memory->root, memory->origin, memory->type, memory->flags,
                   memory->format[0], memory->format[1], memory->region[0], memory->region[1], memory->region[2]);
  free(bytes);
  return json;
}
