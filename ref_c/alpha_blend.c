uint blended(uint over, uint under) {
  uint alpha = over >> 24, pixel = 0;
  for (int shift = 0; shift < 32; shift += 8)
    pixel |= ((over >> shift & 255) * alpha + (under >> shift & 255) * (255 - alpha) + 127) / 255 << shift;
  return pixel;
}
