/* Eight rounds of the ChaCha permutation, on rows that swizzles turn into diagonals. */
void quarter(uint4 *a, uint4 *b, uint4 *c, uint4 *d) {
  *a += *b, *d = rotate(*d ^ *a, (uint4)16);
  *c += *d, *b = rotate(*b ^ *c, (uint4)12);
  *a += *b, *d = rotate(*d ^ *a, (uint4)8);
  *c += *d, *b = rotate(*b ^ *c, (uint4)7);
}

kernel void chacha(global uint16 *state) {
  size_t i = get_global_id(0);
  uint16 start = state[i];
  uint4 a = start.s0123, b = start.s4567, c = start.s89ab, d = start.scdef;
  for (int round = 0; round < 4; round++) {
    quarter(&a, &b, &c, &d);
    b = b.yzwx, c = c.zwxy, d = d.wxyz;
    quarter(&a, &b, &c, &d);
    b = b.wxyz, c = c.zwxy, d = d.yzwx;
  }
  state[i] = start + (uint16)(a, b, c, d);
}
