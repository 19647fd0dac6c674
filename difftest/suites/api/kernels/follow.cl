typedef struct { global uint *words; } link;
kernel void follow(global link *start, uint k) {
  global uint *word = start->words + get_global_id(0);
  *word = 3 * *word + k;
}
