void histogram(const uchar *bytes, uint *bins, uint n) {
  for (uint at = 0; at < n; at++) bins[bytes[at]]++;
}
