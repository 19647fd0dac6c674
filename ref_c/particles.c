#include <math.h>

typedef struct {
  uchar bounces;
  float3 position;
  short velocity[3];
} particle;

typedef struct {
  char gravity;
  float side;
} box;

particle moved(particle p, box world) {
  int bounced = 0;
  p.velocity[2] -= world.gravity;
  for (int axis = 0; axis < 3; axis++) {
    p.position[axis] += p.velocity[axis] / 4.0f;
    if (fabsf(p.position[axis]) > world.side) p.velocity[axis] *= -1, bounced = 1;
  }
  p.bounces += bounced;
  return p;
}
