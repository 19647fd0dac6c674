kernel void test(void) {
  uint id = get_global_id(0);
{% if test.lines > 1 %}
  for (uint line = 0; line <= id % {{ test.lines }}; line++)
    printf("%u.%u:%x\n", id, line, id * 0x9e3779b1u);
{% else %}
  printf("%u.0:%x\n", id, id * 0x9e3779b1u);
{% endif %}
{% if test.barrier %}
  barrier(CLK_LOCAL_MEM_FENCE);
  printf("%u done\n", id);
{% endif %}
}
