/* An image and a way to read it. cffi reads this file too, so it has no preprocessor lines. */
enum kind { UNORM, SNORM, SIGNED, UNSIGNED, FLOATING };
enum addressing { NONE, CLAMP_TO_EDGE, CLAMP, REPEAT, MIRRORED_REPEAT };

struct format {
  enum kind kind;
  int size, srgb, lanes;
  int offset[4], bits[4]; /* of the channel behind each lane; 0 bits if there is none */
  double missing[4], border[4];
  double read_steps, write_steps; /* that a normalized channel may be off by */
};

struct reading {
  long extent[3];
  int axes, layered, normalized, linear;
  enum addressing addressing;
  double slack, filter_share, ulps;
  int precision, min_exponent; /* of the result's type */
  int flushes_half;
};

/* As the host emulator has it. The sampler's fields of `reading` are blank. */
struct image {
  struct format format;
  struct reading reading;
  int order, data_type;
};
