/* c = a * b in tiles, for matrices of any size. */
kernel void matrix_product(global const float *a, global const float *b, global float *c, int rows, int inner,
                           int columns) {
  local float left[TILE][TILE], right[TILE][TILE];
  int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int start = 0; start < inner; start += TILE) {
    left[y][x] = row < rows && start + x < inner ? a[row * inner + start + x] : 0;
    right[y][x] = column < columns && start + y < inner ? b[(start + y) * columns + column] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < rows && column < columns) c[row * columns + column] = sum;
}
