/* A Q15 complex multiply-accumulate that rounds and saturates. */
kernel void fixed_point(global const short2 *a, global const short2 *b, global short2 *sum) {
  size_t i = get_global_id(0);
  int2 x = convert_int2(a[i]), y = convert_int2(b[i]);
  int2 straight = x * y, crossed = x * y.yx;
  int2 product = (int2)(sub_sat(straight.x, straight.y), add_sat(crossed.x, crossed.y));
  sum[i] = add_sat(sum[i], convert_short2_sat(rhadd(product >> 14, (int2)0)));
}
