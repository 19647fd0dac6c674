/* The entry points of an OpenCL loader layer. The including file defines `install`, which replaces entries of
   `layer`; `driver` holds the real ones. */
#define CL_TARGET_OPENCL_VERSION 300
#include <stdlib.h>
#include <string.h>
#if __has_include(<CL/cl_layer.h>) && !defined(WITHOUT_OPENCL_HEADERS)
#include <CL/cl_layer.h>
#else /* A machine with no driver seldom has them. This is what compiler.c needs. */
typedef int cl_int;
typedef unsigned cl_uint, cl_layer_info, cl_layer_api_version;
typedef void *cl_context, *cl_program;
enum { CL_SUCCESS = 0, CL_INVALID_VALUE = -30, CL_LAYER_API_VERSION = 0x4240, CL_LAYER_API_VERSION_100 = 100 };
struct _cl_icd_dispatch {
  void *earlier[26];
  cl_program (*clCreateProgramWithSource)(cl_context, cl_uint, const char **, const size_t *, cl_int *);
};
#endif

static struct _cl_icd_dispatch layer;
static const struct _cl_icd_dispatch *driver;
static void install(void);

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_out) {
  cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (value) memcpy(value, &version, sizeof version);
  if (size_out) *size_out = sizeof version;
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const struct _cl_icd_dispatch *below, cl_uint *count_out,
                   const struct _cl_icd_dispatch **table) {
  /* Tests build the same programs in many processes, and PoCL takes a second over its first build that is not cached. */
  if (getenv("FAULT_SHARED_CACHE") && *getenv("FAULT_SHARED_CACHE")) setenv("POCL_CACHE_DIR", getenv("FAULT_SHARED_CACHE"), 1);
  driver = below;
  install();
  *table = &layer;
  *count_out = sizeof layer / sizeof(void *);
  return CL_SUCCESS;
}

cl_int clInitLayerWithProperties(cl_uint count, const struct _cl_icd_dispatch *below, cl_uint *count_out,
                                 const struct _cl_icd_dispatch **table, const void *properties) {
  return clInitLayer(count, below, count_out, table);
}

cl_int clDeinitLayer(void) { return CL_SUCCESS; }
