kernel void step_words(global uint *data, uint k, uint rounds) {
  uint x = data[get_global_id(0)];
  for (uint n = 0; n < rounds; n++)
    x = 3 * x + k;
  data[get_global_id(0)] = x;
}
