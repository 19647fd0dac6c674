/* Moves each group's positive values to its front, in order, with an up-sweep and a down-sweep. */
kernel void compact(global const int *x, global int *kept, global uint *counts, local uint *places) {
  uint me = get_local_id(0), size = get_local_size(0);
  int value = x[get_global_id(0)];
  places[me] = value > 0;
  for (uint step = 2; step <= size; step *= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if ((me + 1) % step == 0) places[me] += places[me - step / 2];
  }
  if (me == size - 1) {
    counts[get_group_id(0)] = places[me];
    places[me] = 0;
  }
  for (uint step = size; step > 1; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if ((me + 1) % step == 0) {
      uint left = places[me - step / 2];
      places[me - step / 2] = places[me];
      places[me] += left;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (value > 0) kept[get_group_id(0) * size + places[me]] = value;
}
