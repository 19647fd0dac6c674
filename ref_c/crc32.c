void crc32(const uchar *bytes, uint *out, uint size) {
  for (size_t record = 0; record < get_global_size(0); record++) {
    uint crc = ~0u;
    for (uint bit = 0; bit < 8 * size; bit++)
      crc = crc >> 1 ^ ((crc ^ bytes[record * size + bit / 8] >> bit % 8) & 1 ? 0xedb88320u : 0);
    out[record] = ~crc;
  }
}
