#include <unistd.h>

/* Holds the size and the bytes of each binary in turn. */
static FILE *binary_file;
__attribute__((constructor)) static void open_binary_file(void) { binary_file = tmpfile(); }

static cl_int save_binary(cl_program built) {
  size_t size = 0;
  cl_int result = clGetProgramInfo(built, CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, NULL);
  unsigned char *binary = (unsigned char *)malloc(size + 1);
  if (result == CL_SUCCESS)
    result = clGetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof(binary), &binary, NULL);
  fwrite(&size, sizeof(size), 1, binary_file);
  fwrite(binary, 1, size, binary_file);
  fflush(binary_file);
  free(binary);
  return result;
}

static cl_program load_binary(cl_context context, cl_int *result) {
  static off_t next;
  size_t size = 0;
  next += pread(fileno(binary_file), &size, sizeof(size), next);
  unsigned char *binary = (unsigned char *)malloc(size + 1);
  next += pread(fileno(binary_file), binary, size, next);
  return clCreateProgramWithBinary(context, 1, &device, &size, (const unsigned char **)&binary, NULL, result);
}
