void transpose(const uchar *in, uchar *out, uint width, uint height) {
  for (uint at = 0; at < width * height; at++) out[at % width * height + at / width] = in[at];
}
