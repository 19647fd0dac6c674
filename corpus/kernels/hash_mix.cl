/* A multiply-and-rotate hash of a 16-byte key. */
kernel void hash_mix(global const uint4 *key, global uint *out, uint seed) {
  size_t i = get_global_id(0);
  uint4 lanes = rotate(key[i] * 0x9e3779b1u + seed, (uint4)(5, 11, 17, 29)) * 0x85ebca77u;
  lanes ^= lanes.yzwx >> 15;
  uint2 pair = lanes.lo + mul_hi(lanes.hi, (uint2)0xc2b2ae3du);
  out[i] = pair.x ^ rotate(pair.y, pair.x);
}
