${attributes}kernel void $name(global uint *out) {
  if (get_local_linear_id() == 0)
    out[0] = get_max_sub_group_size(), out[1] = get_num_sub_groups();
}
