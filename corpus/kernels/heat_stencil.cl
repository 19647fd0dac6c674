/* Several steps of a three-point stencil on each group's ring of cells, with two buffers that swap by pointer. */
kernel void heat_stencil(global float *cells, local float *now, local float *next, int steps) {
  int me = get_local_id(0), size = get_local_size(0);
  now[me] = cells[get_global_id(0)];
  for (int step = 0; step < steps; step++) {
    barrier(CLK_LOCAL_MEM_FENCE);
    next[me] = 0.5f * now[me] + 0.25f * (now[me ? me - 1 : size - 1] + now[(me + 1) % size]);
    local float *old = now;
    now = next;
    next = old;
  }
  cells[get_global_id(0)] = now[me];
}
