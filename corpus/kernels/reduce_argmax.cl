/* The first largest value of each group and its place, with structs in local memory. The group may be any size. */
typedef struct {
  short value;
  uint index;
} best;

kernel void reduce_argmax(global const short *x, global best *out) {
  local best candidates[64];
  uint me = get_local_id(0), size = get_local_size(0);
  best own = {x[get_global_id(0)], get_global_id(0)};
  candidates[me] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint gap = 1; gap < size; gap *= 2) {
    if (me % (2 * gap) == 0 && me + gap < size && candidates[me + gap].value > candidates[me].value)
      candidates[me] = candidates[me + gap];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (me == 0) out[get_group_id(0)] = candidates[0];
}
