kernel void test(uint lines, global int *out) {
  for (uint line = 0; line < lines; line++)
    out[get_global_id(0)] = printf("%v16hlx\n", (uint16)(~line));
}

kernel void again(void) {
  printf("again\n");
}
