/* Each sets wrong[i] if item i is not allowed. Coordinates come in threes, and colours in `lanes`. */
void screen_reads(const struct format *, const struct reading *, const unsigned char *texels, long count,
                  const double *coordinates, const double *results, unsigned char *wrong);
void screen_writes(const struct format *, long count, const double *colors, const unsigned char *stored,
                   unsigned char *wrong);
