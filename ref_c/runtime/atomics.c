/* The atomic operations, and the search for a serial order of them. Values are zero-extended to 64 bits. */
#include <stdint.h>
#include <string.h>

enum operation { ADD, SUB, AND, OR, XOR, XCHG, INC, DEC, MIN, MAX, CMPXCHG };

/* interface */
typedef struct {
  int operation, size, is_signed;
  uint64_t count, cell_count;
  const void *operands, *compares;
  const void *succeeded; /* a byte for each operation, or NULL */
} batch;

typedef struct {
  uint64_t value;
  int32_t link;    /* 0 in a free slot, minus its component's size in a root, and otherwise 1 + its parent's slot */
  int32_t surplus; /* edges that leave it, less those that enter */
} vertex;

void stored_values(const batch *b, const void *olds, void *stored);
void run_in_order(const batch *b, void *cells, void *olds);
int64_t cell_without_order(const batch *b, const void *olds, const void *initial, const void *final, vertex *table);
/* end */

static inline uint64_t get(const batch *b, const void *array, uint64_t i) {
  return b->size == 8 ? ((const uint64_t *)array)[i] : ((const uint32_t *)array)[i];
}

static inline void put(const batch *b, void *array, uint64_t i, uint64_t value) {
  if (b->size == 8) ((uint64_t *)array)[i] = value;
  else ((uint32_t *)array)[i] = value;
}

/* What operation i stores when it finds `old`. */
static inline uint64_t apply(const batch *b, uint64_t i, uint64_t old) {
  uint64_t operand = get(b, b->operands, i), all = ~0ull >> (64 - 8 * b->size), sign = b->is_signed ? all / 2 + 1 : 0;
  if (b->succeeded && !((const uint8_t *)b->succeeded)[i]) return old;
  switch (b->operation) {
  case ADD: return (old + operand) & all;
  case SUB: return (old - operand) & all;
  case AND: return old & operand;
  case OR: return old | operand;
  case XOR: return old ^ operand;
  case XCHG: return operand;
  case INC: return (old + 1) & all;
  case DEC: return (old - 1) & all;
  case MIN: return (operand ^ sign) < (old ^ sign) ? operand : old;
  case MAX: return (operand ^ sign) > (old ^ sign) ? operand : old;
  default: return old == get(b, b->compares, i) ? operand : old;
  }
}

void stored_values(const batch *b, const void *olds, void *stored) {
  for (uint64_t i = 0; i < b->count; i++) put(b, stored, i, apply(b, i, get(b, olds, i)));
}

void run_in_order(const batch *b, void *cells, void *olds) {
  for (uint64_t i = 0; i < b->count; i++) {
    uint64_t cell = i % b->cell_count, old = get(b, cells, cell);
    put(b, olds, i, old);
    put(b, cells, cell, apply(b, i, old));
  }
}

/* A hash table of values, which is also their union-find forest. */
typedef struct {
  vertex *slots;
  uint64_t capacity, components, unbalanced;
} graph;

static inline uint64_t home(const graph *g, uint64_t value) {
  value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
  value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
  return (value >> 32) * g->capacity >> 32;
}

/* Counts one end of an edge, and returns its slot. */
static inline uint32_t touch(graph *g, uint64_t value, uint64_t at, int surplus) {
  while ((g->slots[at].link != 0) & (g->slots[at].value != value)) at = at + 1 < g->capacity ? at + 1 : 0;
  vertex *v = &g->slots[at];
  int fresh = !v->link;
  v->value = value, v->link -= fresh, g->components += fresh;
  g->unbalanced += !v->surplus - !(v->surplus + surplus);
  v->surplus += surplus;
  return at;
}

static inline uint32_t parent(const graph *g, uint32_t at) {
  int32_t link = g->slots[at].link, is_root = link >> 31;
  return (at & is_root) | ((link - 1) & ~is_root);
}

static inline void join(graph *g, uint32_t a, uint32_t b) {
  vertex *slots = g->slots;
  while (slots[a].link > 0) a = slots[a].link - 1;
  while (slots[b].link > 0) b = slots[b].link - 1;
  if (a == b) return;
  uint32_t small = a ^ ((a ^ b) & -(slots[a].link < slots[b].link)), large = a ^ b ^ small;
  slots[large].link += slots[small].link;
  slots[small].link = large + 1;
  g->components--;
}

/* A large table misses every cache, so edges go in blocks, and each step fetches the next one's slots together. */
enum { BLOCK = 24, HOPS = 2 };

static void add_edges(graph *g, const uint64_t *ends, int n) {
  uint32_t at[2 * BLOCK];
  for (int k = 0; k < n; k++) {
    at[k] = home(g, ends[k]);
    __builtin_prefetch(&g->slots[at[k]]), __builtin_prefetch(&g->slots[at[k] + 1]);
  }
  for (int k = 0; k < n; k++) {
    at[k] = parent(g, touch(g, ends[k], at[k], k % 2 ? -1 : 1));
    __builtin_prefetch(&g->slots[at[k]]);
  }
  for (int hop = 0; hop < HOPS; hop++)
    for (int k = 0; k < n; k++) __builtin_prefetch(&g->slots[at[k] = parent(g, at[k])]);
  for (int k = 0; k < n; k += 2) join(g, at[k], at[k + 1]);
}

/* With one more edge, from the final value back to the initial one, the trail is a circuit. That exists exactly
   when the graph is connected and every value is entered as often as it is left. */
static int has_order(const batch *b, const void *olds, uint64_t cell, uint64_t initial, uint64_t final, vertex *table) {
  uint64_t edges = (b->count + b->cell_count - 1 - cell) / b->cell_count + 1, ends[2 * BLOCK] = {final, initial};
  graph g = {table, 2 * edges + 2};
  memset(table, 0, g.capacity * sizeof *table);
  add_edges(&g, ends, 2);
  for (uint64_t i = cell; i < b->count;) {
    int n = 0;
    for (; n < 2 * BLOCK && i < b->count; n += 2, i += b->cell_count)
      ends[n] = get(b, olds, i), ends[n + 1] = apply(b, i, ends[n]);
    add_edges(&g, ends, n);
  }
  return g.components == 1 && !g.unbalanced;
}

/* The first such cell, or -1. `table` has room for 2 * (operations on one cell) + 4 vertices. */
int64_t cell_without_order(const batch *b, const void *olds, const void *initial, const void *final, vertex *table) {
  for (uint64_t cell = 0; cell < b->cell_count; cell++)
    if (!has_order(b, olds, cell, get(b, initial, cell), get(b, final, cell), table)) return cell;
  return -1;
}
