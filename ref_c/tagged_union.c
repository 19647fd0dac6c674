typedef struct {
  uchar tag;
  uint word;
} cell;

int evaluated(cell c) {
  int kind = c.tag % 8, sum = -1;
  if (kind < 2) return (kind ? c.word : c.word & ~(0xffu << c.tag / 64 * 8)) / 2;
  if (kind == 2 || kind == 5) return (short)(c.word >> kind % 2 * 16) * (signed char)(c.word >> 24);
  for (int shift = 0; kind == 6 && shift < 32 && !(c.word >> shift & 0x80); shift += 8) sum += c.word >> shift & 0x7f;
  return sum;
}
