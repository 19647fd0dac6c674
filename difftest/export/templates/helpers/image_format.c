static int lists_format(cl_context context, cl_mem_flags flags, cl_mem_object_type type, cl_image_format wanted) {
  cl_image_format listed[1024];
  cl_uint count = 0;
  clGetSupportedImageFormats(context, flags, type, 1024, listed, &count);
  for (cl_uint i = 0; i < count && i < 1024; i++)
    if (!memcmp(&listed[i], &wanted, sizeof(wanted)))
      return 1;
  return 0;
}
