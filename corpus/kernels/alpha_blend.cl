/* Draws one packed pixel over another, dividing by 255 with shifts. */
kernel void alpha_blend(global const uint *over, global uint *under) {
  size_t i = get_global_id(0);
  ushort4 top = convert_ushort4(as_uchar4(over[i])), bottom = convert_ushort4(as_uchar4(under[i]));
  ushort4 sum = top * top.wwww + bottom * ((ushort4)255 - top.wwww) + (ushort4)128;
  under[i] = as_uint(convert_uchar4((sum + (sum >> (ushort4)8)) >> (ushort4)8));
}
