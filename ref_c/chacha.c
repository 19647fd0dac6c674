typedef struct { uint word[16]; } block;

static void mix(uint *sum, uint addend, uint *turned, int by) {
  *sum += addend;
  *turned ^= *sum;
  *turned = *turned << by | *turned >> (32 - by);
}

block permuted(block start) {
  block x = start;
  for (int round = 0; round < 8; round++)
    for (int i = 0, skew = round % 2; i < 4; i++) {
      uint *a = &x.word[i], *b = &x.word[4 + (i + skew) % 4];
      uint *c = &x.word[8 + (i + 2 * skew) % 4], *d = &x.word[12 + (i + 3 * skew) % 4];
      mix(a, *b, d, 16), mix(c, *d, b, 12), mix(a, *b, d, 8), mix(c, *d, b, 7);
    }
  for (int i = 0; i < 16; i++) x.word[i] += start.word[i];
  return x;
}
