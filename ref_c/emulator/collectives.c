/* The work-group collectives. Each has two rendezvous, so the next one cannot overwrite what is still to be read. */
static long double operands[DT_MAX_GROUP], prefixes[DT_MAX_GROUP + 1];

static size_t gather(long double value) {
  operands[get_local_linear_id()] = value;
  barrier(0);
  return get_local_size(0) * get_local_size(1) * get_local_size(2);
}

long double dt_fold(enum dt_fold form, char operation, long double identity, long double value) {
  size_t size = gather(value), id = get_local_linear_id();
  if (!id) prefixes[0] = identity;
  for (size_t i = 0; !id && i < size; i++) {
    long double a = prefixes[i], b = operands[i];
    prefixes[i + 1] = operation == '+' ? (unsigned long)a + (unsigned long)b : (operation == '<') == (a < b) ? a : b;
  }
  barrier(0);
  return prefixes[form == DT_REDUCE ? size : id + (form == DT_SCAN_INCLUSIVE)];
}

long double dt_broadcast(long double value, size_t linear_id) {
  dt_agree(linear_id);
  if (linear_id >= gather(value)) dt_fail(DT_UNDEFINED, "a broadcast from outside the work-group");
  value = operands[linear_id];
  barrier(0);
  return value;
}
