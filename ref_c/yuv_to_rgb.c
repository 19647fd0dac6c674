static uchar channel(int scaled) { return scaled < 0 ? 0 : scaled > 0xffff ? 255 : scaled / 256; }

uchar4 converted(uchar4 pixel) {
  int y = 298 * (pixel[0] - 16) + 128, u = pixel[1] - 128, v = pixel[2] - 128;
  return (uchar4){channel(y + 409 * v), channel(y - 100 * u - 208 * v), channel(y + 516 * u), pixel[3]};
}
