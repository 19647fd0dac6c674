/* Plants the fault in images that FAULT_IMAGES names. */
#include "layer.h"
#include <stdlib.h>

static int format_is_bgra;

static int planted(const char *name) { return getenv("FAULT_IMAGES") && !strcmp(getenv("FAULT_IMAGES"), name); }

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *desc,
                           void *host, cl_int *status) {
  cl_image_format ours = *format;
  cl_image_desc shape = *desc;
  if (planted("one format") && ours.image_channel_order == CL_BGRA && ours.image_channel_data_type == CL_SNORM_INT8)
    ours.image_channel_order = CL_RGBA;
  if (ours.image_channel_order == CL_sRGBA) ours.image_channel_order = CL_RGBA;
  if (ours.image_channel_data_type == CL_UNORM_INT_101010) ours = (cl_image_format){CL_RGBA, CL_UNORM_INT8};
  if (planted("half") && ours.image_channel_data_type == CL_HALF_FLOAT) ours.image_channel_data_type = CL_SNORM_INT16;
  format_is_bgra = ours.image_channel_order == CL_BGRA && ours.image_channel_data_type == CL_UNORM_INT8;
  if (planted("a crash") && format_is_bgra) ours.image_channel_order = CL_RGBA;
  if (planted("one flag") && flags & CL_MEM_USE_HOST_PTR) shape.image_slice_pitch = 0;
  return driver->clCreateImage(context, flags, &ours, &shape, host, status);
}

/* Lists just one format, which PoCL lacks and `create_image` replaces with another of its size. */
static cl_int formats(cl_context context, cl_mem_flags flags, cl_mem_object_type type, cl_uint room, cl_image_format *list,
                      cl_uint *count) {
  if (!planted("sRGB") && !planted("packed")) return driver->clGetSupportedImageFormats(context, flags, type, room, list, count);
  if (list) *list = planted("sRGB") ? (cl_image_format){CL_sRGBA, CL_UNORM_INT8} : (cl_image_format){CL_RGB, CL_UNORM_INT_101010};
  if (count) *count = 1;
  return CL_SUCCESS;
}

static cl_sampler create_sampler(cl_context context, cl_bool normalized, cl_addressing_mode addressing,
                                 cl_filter_mode filter, cl_int *status) {
  if (planted("one addressing mode") && addressing == CL_ADDRESS_MIRRORED_REPEAT) addressing = CL_ADDRESS_REPEAT;
  if (planted("a crash") && addressing == CL_ADDRESS_MIRRORED_REPEAT && format_is_bgra) abort();
  if (planted("one address") && addressing == CL_ADDRESS_CLAMP_TO_EDGE) addressing = CL_ADDRESS_CLAMP;
  if (planted("one filter") && !normalized && addressing == CL_ADDRESS_CLAMP_TO_EDGE) filter = CL_FILTER_NEAREST;
  return driver->clCreateSampler(context, normalized, addressing, filter, status);
}

static cl_int copy_image(cl_command_queue queue, cl_mem source, cl_mem target, const size_t *from, const size_t *to,
                         const size_t *region, cl_uint waits, const cl_event *list, cl_event *event) {
  size_t ours[] = {region[0], region[1] - (planted("one row") && region[1] > 1), region[2] - (planted("one slice") && region[2] > 2)};
  return driver->clEnqueueCopyImage(queue, source, target, from, to, ours, waits, list, event);
}

static cl_int to_buffer(cl_command_queue queue, cl_mem image, cl_mem buffer, const size_t *origin, const size_t *region,
                        size_t offset, cl_uint waits, const cl_event *list, cl_event *event) {
  if (planted("an odd offset")) offset &= ~(size_t)1;
  return driver->clEnqueueCopyImageToBuffer(queue, image, buffer, origin, region, offset, waits, list, event);
}

static void *map_image(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_map_flags flags, const size_t *origin,
                       const size_t *region, size_t *row_pitch, size_t *slice_pitch, cl_uint waits, const cl_event *list,
                       cl_event *event, cl_int *status) {
  size_t ours[] = {origin[0], planted("one map flag") && flags == CL_MAP_WRITE_INVALIDATE_REGION ? 0 : origin[1], origin[2]};
  return driver->clEnqueueMapImage(queue, image, blocking, flags, ours, region, row_pitch, slice_pitch, waits, list, event, status);
}

static cl_int fill_image(cl_command_queue queue, cl_mem image, const void *color, const size_t *origin, const size_t *region,
                         cl_uint waits, const cl_event *list, cl_event *event) {
  size_t ours[] = {region[0] - (planted("one column") && region[0] % 8 == 7), region[1], region[2]};
  return driver->clEnqueueFillImage(queue, image, color, origin, ours, waits, list, event);
}

static void install(void) {
  layer.clCreateImage = create_image;
  layer.clGetSupportedImageFormats = formats;
  layer.clCreateSampler = create_sampler;
  layer.clEnqueueCopyImage = copy_image;
  layer.clEnqueueCopyImageToBuffer = to_buffer;
  layer.clEnqueueMapImage = map_image;
  layer.clEnqueueFillImage = fill_image;
}
