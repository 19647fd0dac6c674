#include <string.h>

void heat_stencil(float *cells, int steps) {
  size_t size = get_local_size(0);
  for (float *ring = cells, next[size]; ring < cells + get_global_size(0); ring += size)
    for (int step = 0; step < steps; step++) {
      for (size_t at = 0; at < size; at++) next[at] = (ring[(at + size - 1) % size] + 2 * ring[at] + ring[(at + 1) % size]) / 4;
      memcpy(ring, next, sizeof next);
    }
}
