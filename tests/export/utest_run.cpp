#include "utest_helper.hpp"

cl_device_id device;
cl_context ctx;
cl_command_queue queue;
cl_program program;
cl_kernel kernel;
cl_mem buf[16];
void *buf_data[16];
size_t globals[3], locals[3];

static struct { void (*run)(); const char *name; } tests[64];
static int count;

int add_test(void (*test)(), const char *name, bool has_issue) {
  if (!has_issue) tests[count++] = {test, name};
  return 0;
}

int cl_kernel_init(const char *file, const char *name, int, const char *options) {
  static char text[1 << 20];
  const char *source = text;
  FILE *stream = fopen(file, "r");
  OCL_ASSERT(stream);
  size_t length = fread(text, 1, sizeof(text), stream);
  fclose(stream);
  OCL_CALL2(clCreateProgramWithSource, program, ctx, 1, &source, &length);
  OCL_CALL(clBuildProgram, program, 1, &device, options, NULL, NULL);
  cl_int status;
  kernel = clCreateKernel(program, name, &status);
  return status;
}

void cl_buffer_destroy() {
  for (cl_mem &buffer : buf)
    if (buffer) clReleaseMemObject(buffer), buffer = NULL;
}

int cl_check_double() { return 1; }
int cl_check_half() { return 0; }

int main() {
  cl_platform_id platform;
  OCL_CALL(clGetPlatformIDs, 1, &platform, NULL);
  OCL_CALL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  OCL_CALL2(clCreateContext, ctx, NULL, 1, &device, NULL, NULL);
  OCL_CALL2(clCreateCommandQueue, queue, ctx, device, 0);
  for (int i = 0; i < count; i++) {
    const char *verdict = "SUCCESS";
    try {
      tests[i].run();
    } catch (const char *) {
      verdict = "FAILED";
    }
    printf("\n[%s] %s\n", verdict, tests[i].name);
    cl_buffer_destroy();
  }
}
