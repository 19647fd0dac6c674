static long saturated(long x) { return x < INT16_MIN ? INT16_MIN : x > INT16_MAX ? INT16_MAX : x; }

short2 accumulated(short2 a, short2 b, short2 sum) {
  long product[] = {(long)a[0] * b[0] - (long)a[1] * b[1], (long)a[0] * b[1] + (long)a[1] * b[0]};
  for (int i = 0; i < 2; i++) sum[i] = saturated(sum[i] + saturated((product[i] + (1 << 14)) >> 15));
  return sum;
}
