#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
kernel void sub_groups(global uint *out) {
  size_t id = get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));
  out[id] = get_sub_group_id() * get_max_sub_group_size() + get_sub_group_local_id();
}
