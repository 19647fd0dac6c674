/* A switch over a tag, with a fall-through, that reads one union in several ways. */
typedef struct {
  uchar tag;
  union {
    uint word;
    short halves[2];
    char bytes[4];
  } as;
} cell;

kernel void tagged_union(global const cell *cells, global int *out) {
  size_t i = get_global_id(0);
  cell c = cells[i];
  int result = -1;
  switch (c.tag & 7) {
  case 0:
    c.as.bytes[c.tag >> 6] = 0; /* falls through */
  case 1:
    result = c.as.word >> 1;
    break;
  case 2:
  case 5:
    result = c.as.halves[c.tag & 1] * c.as.bytes[3];
    break;
  case 6:
    for (int at = 0; at < 4 && c.as.bytes[at] >= 0; at++) result += c.as.bytes[at];
  }
  out[i] = result;
}
