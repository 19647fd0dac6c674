/* The CRC-32 of each record, four bits at a time, from a table in constant memory. */
#define BIT(c) (((c) >> 1) ^ ((c) & 1 ? 0xedb88320u : 0))
#define NIBBLE(n) BIT(BIT(BIT(BIT(n##u))))
constant uint table[16] = {NIBBLE(0), NIBBLE(1), NIBBLE(2),  NIBBLE(3),  NIBBLE(4),  NIBBLE(5),  NIBBLE(6),  NIBBLE(7),
                           NIBBLE(8), NIBBLE(9), NIBBLE(10), NIBBLE(11), NIBBLE(12), NIBBLE(13), NIBBLE(14), NIBBLE(15)};

kernel void crc32(global const uchar *bytes, global uint *out, uint size) {
  global const uchar *record = bytes + get_global_id(0) * size;
  uint crc = ~0u;
  for (uint at = 0; at < size; at++) {
    crc ^= record[at];
    crc = (crc >> 4) ^ table[crc & 15];
    crc = (crc >> 4) ^ table[crc & 15];
  }
  out[get_global_id(0)] = ~crc;
}
