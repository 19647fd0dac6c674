uint power(uint base, ushort exponent, uint modulus) {
  if (modulus < 2) return 0;
  ulong result = 1;
  for (int bit = 15; bit >= 0; bit--) result = result * result % modulus * (exponent >> bit & 1 ? base : 1) % modulus;
  return result;
}
