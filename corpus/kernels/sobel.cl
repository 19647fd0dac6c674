/* Edge strength, from a tile with a halo that the group loads together. */
kernel void sobel(global const uchar *image, global uchar *edges, int width, int height) {
  local short tile[6][10];
  int2 me = (int2)(get_local_id(0), get_local_id(1)), at = (int2)(get_global_id(0), get_global_id(1));
  for (int cell = me.y * 8 + me.x; cell < 60; cell += 32) {
    int2 from = clamp(at - me + (int2)(cell % 10, cell / 10) - 1, (int2)0, (int2)(width, height) - 1);
    tile[cell / 10][cell % 10] = image[from.y * width + from.x];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (at.x >= width || at.y >= height) return;
  short3 above = vload3(0, &tile[me.y][me.x]), level = vload3(0, &tile[me.y + 1][me.x]);
  short3 below = vload3(0, &tile[me.y + 2][me.x]);
  short3 smooth = above + level + level + below, change = below - above;
  edges[at.y * width + at.x] = convert_uchar_sat(abs_diff(smooth.z, smooth.x) + abs(change.x + 2 * change.y + change.z));
}
