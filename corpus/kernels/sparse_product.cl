/* A sparse matrix, in rows of equal room and unequal length, times a vector. */
kernel void sparse_product(global const uchar *lengths, global const ushort *columns, global const short *weights,
                           constant char *x, global int *y, int rows) {
  int row = get_global_id(0), sum = 0;
  if (row >= rows) return;
  for (int k = 0; k < lengths[row]; k++) {
    if (weights[k * rows + row] == 0) continue;
    sum += weights[k * rows + row] * x[columns[k * rows + row]];
  }
  y[row] = sum;
}
