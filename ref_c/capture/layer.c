/* What the loader calls. */

int clGetLayerInfo(unsigned query, size_t size, void *value, size_t *size_out) {
  unsigned version = CL_LAYER_API_VERSION_100;
  if (query != CL_LAYER_API_VERSION || (value && size < sizeof version)) return CL_INVALID_VALUE;
  if (value) memcpy(value, &version, sizeof version);
  if (size_out) *size_out = sizeof version;
  return 0;
}

/* A process may hold two loaders. Either passes a call on to the object's own driver, so the first serves both. */
int clInitLayer(unsigned count, void *const *below, unsigned *count_out, void ***table_out) {
  static void *table[DISPATCH_ENTRIES];
  static int is_set_up;
  if (!is_set_up++) {
    memcpy(table, below, (count < DISPATCH_ENTRIES ? count : DISPATCH_ENTRIES) * sizeof *table);
#define TAKE(place, result, function, ...) function = table[place];
#define REPLACE(place, result, function, ...) \
  if ((function = table[place])) table[place] = (result (*)(__VA_ARGS__)){on_##function};
    if (open_folder()) {
      CALLED(TAKE)
      INTERCEPTED(REPLACE)
    }
  }
  *count_out = DISPATCH_ENTRIES, *table_out = table;
  return 0;
}

int clInitLayerWithProperties(unsigned count, void *const *below, unsigned *count_out, void ***table_out, void *list) {
  return clInitLayer(count, below, count_out, table_out);
}

int clDeinitLayer(void) { return 0; }
