/* The collectives. Each has two rendezvous, so the next one cannot overwrite what is still to be read. */
static long double operands[DT_MAX_GROUP], inclusive[DT_MAX_GROUP];

static struct dt_team gather(enum dt_scope scope, long double value) {
  operands[get_local_linear_id()] = value;
  dt_meet(scope, 0);
  return dt_team(scope);
}

long double dt_fold_in(enum dt_scope scope, enum dt_fold form, char operation, long double identity, long double value) {
  struct dt_team team = gather(scope, value);
  for (size_t i = team.first; !team.rank && i < team.first + team.size; i++) {
    long double a = i > team.first ? inclusive[i - 1] : identity, b = operands[i];
    inclusive[i] = operation == 'f' ? a + b : operation == '+' ? (unsigned long)a + (unsigned long)b : (operation == '<') == (a < b) ? a : b;
  }
  dt_meet(scope, 0);
  size_t count = form == DT_REDUCE ? team.size : team.rank + (form == DT_SCAN_INCLUSIVE);
  return count ? inclusive[team.first + count - 1] : identity;
}

long double dt_shuffle(enum dt_scope scope, long double value, size_t rank) {
  struct dt_team team = gather(scope, value);
  value = rank < team.size ? operands[team.first + rank] : 0;
  dt_meet(scope, 0);
  return value;
}

long double dt_broadcast_in(enum dt_scope scope, long double value, size_t rank) {
  if (rank >= dt_team(scope).size) dt_fail(DT_UNDEFINED, "broadcasts from outside its group");
  if (dt_shuffle(scope, rank, 0) != rank) dt_fail(DT_DIVERGENCE, "broadcasts from an id that its work-items disagree on");
  return dt_shuffle(scope, value, rank);
}

long double dt_fold(enum dt_fold form, char operation, long double identity, long double value) {
  return dt_fold_in(DT_WORK_GROUP, form, operation, identity, value);
}

long double dt_broadcast(long double value, size_t linear_id) { return dt_broadcast_in(DT_WORK_GROUP, value, linear_id); }
