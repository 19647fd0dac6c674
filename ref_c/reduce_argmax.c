typedef struct {
  short value;
  uint index;
} best;

void reduce_argmax(const short *x, best *out) {
  for (uint at = 0; at < get_global_size(0); at++) {
    best *so_far = &out[at / get_local_size(0)];
    if (at % get_local_size(0) == 0 || x[at] > so_far->value) *so_far = (best){x[at], at};
  }
}
