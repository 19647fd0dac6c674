#include <stdlib.h>

static int inside(int at, int size) { return at < 0 ? 0 : at < size ? at : size - 1; }

void sobel(const uchar *image, uchar *edges, int width, int height) {
  for (int at = 0; at < width * height; at++) {
    int across = 0, down = 0;
    for (int dy = -1; dy <= 1; dy++)
      for (int dx = -1; dx <= 1; dx++) {
        int pixel = image[inside(at / width + dy, height) * width + inside(at % width + dx, width)];
        across += pixel * dx * (2 - abs(dy));
        down += pixel * dy * (2 - abs(dx));
      }
    edges[at] = abs(across) + abs(down) > 255 ? 255 : abs(across) + abs(down);
  }
}
