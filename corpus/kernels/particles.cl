/* Moves particles in a box. The struct has padding in its middle and at its end, and the box is passed by value. */
typedef struct {
  uchar bounces;
  float3 position;
  short velocity[3];
} particle;

typedef struct {
  char gravity;
  float side;
} box;

kernel void particles(global particle *all, box world) {
  size_t i = get_global_id(0);
  particle p = all[i];
  p.velocity[2] -= world.gravity;
  p.position += convert_float3(vload3(0, p.velocity)) * 0.25f;
  int3 outside = isgreater(fabs(p.position), (float3)world.side);
  if (any(outside)) {
    p.bounces++;
    vstore3(select(vload3(0, p.velocity), -vload3(0, p.velocity), convert_short3(outside)), 0, p.velocity);
  }
  all[i] = p;
}
