void sparse_product(const uchar *lengths, const ushort *columns, const short *weights, const char *x, int *y, int rows) {
  for (int row = 0; row < rows; row++) {
    y[row] = 0;
    for (int at = row; at < lengths[row] * rows; at += rows) y[row] += weights[at] * x[columns[at]];
  }
}
