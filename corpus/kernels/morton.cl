/* Interleaves the bits of three coordinates. The vector has a fourth lane that must not matter. */
kernel void morton(global const ushort3 *point, global uint *out) {
  size_t i = get_global_id(0);
  uint3 v = convert_uint3(point[i] & (ushort3)1023);
  v = (v | v << 16) & 0x030000ffu;
  v = (v | v << 8) & 0x0300f00fu;
  v = (v | v << 4) & 0x030c30c3u;
  v = (v | v << 2) & 0x09249249u;
  out[i] = v.x | v.y << 1 | v.z << 2;
}
