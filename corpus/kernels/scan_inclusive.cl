/* Each group's running sums, by doubling the distance. */
kernel void scan_inclusive(global uint *x, local uint *sums) {
  uint me = get_local_id(0);
  sums[me] = x[get_global_id(0)];
  for (uint distance = 1; distance < get_local_size(0); distance <<= 1) {
    barrier(CLK_LOCAL_MEM_FENCE);
    uint earlier = me >= distance ? sums[me - distance] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[me] += earlier;
  }
  x[get_global_id(0)] = sums[me];
}
