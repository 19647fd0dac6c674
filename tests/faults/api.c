/* Plants the fault of the host API that FAULT_API names. */
#include "layer.h"
#include <stdlib.h>
#include <unistd.h>

static int planted(const char *name) { return getenv("FAULT_API") && !strcmp(getenv("FAULT_API"), name); }

static cl_int on_destruction(cl_mem memory, void(CL_CALLBACK *notify)(cl_mem, void *), void *data) {
  if (!planted("early destructor") || !notify) return driver->clSetMemObjectDestructorCallback(memory, notify, data);
  notify(memory, data);
  return CL_SUCCESS;
}

static cl_kernel clone(cl_kernel kernel, cl_int *status) {
  cl_kernel copy = driver->clCloneKernel(kernel, status);
  if (planted("shallow clone")) driver->clSetKernelArg(copy, 1, 4, &(cl_uint){0});
  return copy;
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                    void(CL_CALLBACK *notify)(cl_program, void *), void *data) {
  static cl_program last;
  static char last_options[64];
  if (planted("stale build") && options && !strncmp(options, "-D VALUE", 8)) {
    if (program == last) options = last_options, last = NULL;
    else last = program, strncpy(last_options, options, sizeof last_options - 1);
  }
  return driver->clBuildProgram(program, count, devices, options, notify, data);
}

static cl_int set_pointer(cl_kernel kernel, cl_uint index, const void *pointer) {
  if (planted("rounded pointer")) pointer = (const void *)((size_t)pointer & ~(size_t)7);
  return driver->clSetKernelArgSVMPointer(kernel, index, pointer);
}

static cl_int fill_svm(cl_command_queue queue, void *pointer, const void *pattern, size_t width, size_t size,
                       cl_uint waits, const cl_event *list, cl_event *event) {
  size -= planted("short fill") && size > width ? width : 0;
  return driver->clEnqueueSVMMemFill(queue, pointer, pattern, width, size, waits, list, event);
}

static cl_int (*real_replay)(cl_uint, cl_command_queue *, void *, cl_uint, const cl_event *, cl_event *);
static cl_int (*real_finalize)(void *);
static void *replayed;

static cl_int finalize(void *recording) { return replayed = NULL, real_finalize(recording); }

static cl_int replay(cl_uint count, cl_command_queue *queues, void *recording, cl_uint waits, const cl_event *list,
                     cl_event *event) {
  if (recording == replayed && !event) return CL_SUCCESS;
  return replayed = recording, real_replay(count, queues, recording, waits, list, event);
}

static void *look_up(cl_platform_id platform, const char *name) {
  void *real = driver->clGetExtensionFunctionAddressForPlatform(platform, name);
  if (planted("one replay") && !strcmp(name, "clEnqueueCommandBufferKHR")) return real_replay = real, replay;
  if (planted("one replay") && !strcmp(name, "clFinalizeCommandBufferKHR")) return real_finalize = real, finalize;
  return planted("missing entry point") && !strcmp(name, "clRetainCommandBufferKHR") ? NULL : real;
}

static cl_int on_status(cl_event event, cl_int status, void(CL_CALLBACK *notify)(cl_event, cl_int, void *), void *data) {
  if (planted("callback twice")) driver->clSetEventCallback(event, status, notify, data);
  return driver->clSetEventCallback(event, status, notify, data);
}

static cl_int time_of(cl_event event, cl_profiling_info name, size_t size, void *value, size_t *size_out) {
  if (planted("end before start") && name == CL_PROFILING_COMMAND_END) name = CL_PROFILING_COMMAND_QUEUED;
  return driver->clGetEventProfilingInfo(event, name, size, value, size_out);
}

static cl_int set_status(cl_event event, cl_int status) {
  return driver->clSetUserEventStatus(event, planted("ignored failure") && status < 0 ? CL_COMPLETE : status);
}

/* A value goes through one variable for all threads. */
static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
  static volatile cl_uint shared;
  if (!planted("shared variable") || index != 1 || size != 4) return driver->clSetKernelArg(kernel, index, size, value);
  shared = *(const cl_uint *)value;
  usleep(3000);
  return driver->clSetKernelArg(kernel, index, size, &(cl_uint){shared});
}

static cl_int migrate(cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_mem_migration_flags flags,
                      cl_uint waits, const cl_event *list, cl_event *event) {
  cl_device_id device, parent = NULL;
  driver->clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
  driver->clGetDeviceInfo(device, CL_DEVICE_PARENT_DEVICE, sizeof parent, &parent, NULL);
  if (planted("lossy migration") && parent)
    return driver->clEnqueueFillBuffer(queue, objects[0], &(cl_uint){0}, 4, 0, 64, waits, list, event);
  return driver->clEnqueueMigrateMemObjects(queue, count, objects, flags, waits, list, event);
}

static cl_int describe_memory(cl_mem memory, cl_mem_info name, size_t size, void *value, size_t *size_out) {
  cl_int status = driver->clGetMemObjectInfo(memory, name, size, value, size_out);
  if (planted("no offset") && name == CL_MEM_OFFSET && !status && value) *(size_t *)value = 0;
  return status;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status) {
  cl_mem buffer = driver->clCreateBuffer(context, flags, size, host, status);
  if (planted("wrong code") && status && *status == CL_INVALID_HOST_PTR) *status = CL_INVALID_VALUE;
  return buffer;
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                           const void *host, cl_uint waits, const cl_event *list, cl_event *event) {
  cl_int status = driver->clEnqueueWriteBuffer(queue, buffer, blocking, offset, size, host, waits, list, event);
  if (planted("harmful refusal") && status == CL_INVALID_VALUE)
    driver->clEnqueueFillBuffer(queue, buffer, &(cl_uint){0}, 4, 0, 64, 0, NULL, NULL);
  return status;
}

static void install(void) {
  layer.clSetMemObjectDestructorCallback = on_destruction;
  layer.clCloneKernel = clone;
  layer.clBuildProgram = build;
  layer.clSetKernelArgSVMPointer = set_pointer;
  layer.clEnqueueSVMMemFill = fill_svm;
  layer.clGetExtensionFunctionAddressForPlatform = look_up;
  layer.clSetEventCallback = on_status;
  layer.clGetEventProfilingInfo = time_of;
  layer.clSetUserEventStatus = set_status;
  layer.clSetKernelArg = set_argument;
  layer.clEnqueueMigrateMemObjects = migrate;
  layer.clGetMemObjectInfo = describe_memory;
  layer.clCreateBuffer = create_buffer;
  layer.clEnqueueWriteBuffer = write_buffer;
}
