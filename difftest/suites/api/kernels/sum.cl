${attributes}kernel void $name(global uint *out$parameters) {
  uint sum = 0;
$body  if (get_global_id(0) + get_global_id(1) + get_global_id(2) == 0)
    out[0] = sum, out[1] = get_local_size(0), out[2] = get_local_size(1), out[3] = get_local_size(2);
}
