/* What one launch of each kernel of the queue suite does. */
#include <stdint.h>

/* interface */
typedef struct {
  uint32_t value, size[3], offset[3], group;
  uint32_t *buffers[3];
} launch;

void add(const launch *l);
void blend(const launch *l);
void reverse(const launch *l);
void mirror(const launch *l);
/* end */

void add(const launch *l) {
  uint32_t *a = l->buffers[0], *b = l->buffers[1], *sum = l->buffers[2];
  for (uint32_t i = 0, n = l->value; i < n; i++) sum[i] = a[i] + b[i];
}

void blend(const launch *l) {
  uint32_t *a = l->buffers[0], *b = l->buffers[1], *out = l->buffers[2], k = l->value;
  uint64_t width = l->offset[0] + l->size[0], height = l->offset[1] + l->size[1], depth = l->offset[2] + l->size[2];
  for (uint64_t z = l->offset[2]; z < depth; z++)
    for (uint64_t y = l->offset[1]; y < height; y++) {
      uint64_t row = width * (y + height * z);
      for (uint64_t i = row + l->offset[0]; i < row + width; i++) out[i] = 5 * a[i] + 2 * b[i] + k + (uint32_t)i;
    }
}

void reverse(const launch *l) {
  uint32_t *in = l->buffers[0], *out = l->buffers[1], k = l->value;
  for (uint64_t i = 0, n = l->size[0]; i < n; i++) out[i] = 3 * in[n - 1 - i] + k;
}

void mirror(const launch *l) {
  uint32_t *data = l->buffers[0], k = l->value;
  for (int64_t start = 0; start < l->size[0]; start += l->group)
    for (int64_t low = start, high = start + l->group - 1; low <= high; low++, high--) {
      uint32_t first = data[low], last = data[high];
      data[low] = 3 * last + k, data[high] = 3 * first + k;
    }
}
