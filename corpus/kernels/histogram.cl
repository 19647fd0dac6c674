/* Counts bytes with local atomics, then adds each group's counts to the total with global ones. */
kernel void histogram(global const uchar *bytes, global uint *bins, uint n) {
  local uint counts[256];
  for (uint bin = get_local_id(0); bin < 256; bin += get_local_size(0)) counts[bin] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint at = get_global_id(0); at < n; at += get_global_size(0)) atomic_inc(&counts[bytes[at]]);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint bin = get_local_id(0); bin < 256; bin += get_local_size(0))
    if (counts[bin]) atomic_add(&bins[bin], counts[bin]);
}
