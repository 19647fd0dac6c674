static double half_value(cl_half x) {
  int exponent = x >> 10 & 31, fraction = x & 1023;
  double finite = (exponent ? (1024.0 + fraction) * (1 << (exponent - 1)) : fraction) / (1 << 24);
  return (x >> 15 ? -1 : 1) * (exponent < 31 ? finite : fraction ? NAN : INFINITY);
}
