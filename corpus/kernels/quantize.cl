/* Scales floats to bytes with ties to even. The pragma leaves only one right result. */
#pragma OPENCL FP_CONTRACT OFF

kernel void quantize(global const float *x, global char *out, float scale, float bias) {
  size_t i = get_global_id(0);
  out[i] = convert_char_sat_rte(x[i] * scale + bias);
}
