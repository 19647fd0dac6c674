uint interleaved(ushort3 point) {
  uint code = 0;
  for (int bit = 0; bit < 30; bit++) code |= (uint)(point[bit % 3] >> bit / 3 & 1) << bit;
  return code;
}
