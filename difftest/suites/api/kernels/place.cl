kernel void place(global uint *out) {
  out[get_global_id(0) + get_global_id(1) + get_global_id(2)] = get_local_size(0) * get_local_size(1) * get_local_size(2);
}
