static void expect_printed_any_order(const char *expected) {
  long surplus[128] = {0}, none[128] = {0};
  for (const char *c = printed; *c; c++)
    surplus[(int)*c]++;
  for (const char *c = expected; *c; c++)
    surplus[(int)*c]--;
  if (memcmp(surplus, none, sizeof(none)))
    wrong_text(expected, printed);
}
