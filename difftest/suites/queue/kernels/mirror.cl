kernel void mirror(uint k, global uint *data, local uint *tile) {
  tile[get_local_id(0)] = data[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  data[get_global_id(0)] = 3 * tile[get_local_size(0) - 1 - get_local_id(0)] + k;
}
