/* Transposes bytes through a padded tile, with a guard on each side of the barrier. */
__attribute__((reqd_work_group_size(8, 8, 1)))
kernel void transpose(global const uchar *in, global uchar *out, uint width, uint height) {
  local uchar tile[8][9];
  uint x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * 8, top = get_group_id(1) * 8;
  if (left + x < width && top + y < height) tile[y][x] = in[(top + y) * width + left + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (left + y >= width || top + x >= height) return;
  out[(left + y) * height + top + x] = tile[x][y];
}
