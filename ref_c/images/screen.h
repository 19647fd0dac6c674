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

/* Each sets wrong[i] if item i is not allowed. Coordinates come in threes, and colours in `lanes`. */
void screen_reads(const struct format *, const struct reading *, const unsigned char *texels, long count,
                  const double *coordinates, const double *results, unsigned char *wrong);
void screen_writes(const struct format *, long count, const double *colors, const unsigned char *stored,
                   unsigned char *wrong);
