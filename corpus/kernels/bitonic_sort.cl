/* Sorts each group's keys in local memory. */
kernel void bitonic_sort(global int *keys, local int *tile) {
  uint me = get_local_id(0);
  tile[me] = keys[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint run = 2; run <= get_local_size(0); run <<= 1)
    for (uint stride = run >> 1; stride > 0; stride >>= 1) {
      uint partner = me ^ stride;
      if (partner > me && (tile[me] > tile[partner]) == ((me & run) == 0)) {
        int own = tile[me];
        tile[me] = tile[partner];
        tile[partner] = own;
      }
      barrier(CLK_LOCAL_MEM_FENCE);
    }
  keys[get_global_id(0)] = tile[me];
}
