/* The entry points of an OpenCL loader layer. The including file defines `install`, which replaces entries of
   `layer`; `driver` holds the real ones. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <string.h>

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
