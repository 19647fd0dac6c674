static int runs_groups_of(cl_kernel which, size_t items) {
  size_t limit = 0;
  clGetKernelWorkGroupInfo(which, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof(limit), &limit, NULL);
  return items <= limit;
}
