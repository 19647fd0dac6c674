#include <math.h>
#include <string.h>

void float_to_bfloat(const float *x, ushort *out) {
  for (size_t i = 0; i < 4 * get_global_size(0); i++) {
    uint bits;
    memcpy(&bits, &x[i], sizeof bits);
    uint kept = bits >> 16, rest = bits & 0xffff;
    out[i] = isnan(x[i]) ? 0x7fc0 : kept + (rest > 0x8000 || (rest == 0x8000 && kept % 2));
  }
}
