/* Video-range YUV to RGB in fixed point. */
kernel void yuv_to_rgb(global const uchar4 *yuva, global uchar4 *rgba) {
  size_t i = get_global_id(0);
  uchar4 pixel = yuva[i];
  int3 c = convert_int3(pixel.xyz) - (int3)(16, 128, 128);
  int3 rgb = mad24((int3)c.x, (int3)298, (int3)128);
  rgb = mad24((int3)c.y, (int3)(0, -100, 516), rgb);
  rgb = mad24((int3)c.z, (int3)(409, -208, 0), rgb);
  rgba[i] = (uchar4)(convert_uchar3_sat(rgb >> 8), pixel.w);
}
