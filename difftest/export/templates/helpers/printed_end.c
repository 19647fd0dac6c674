static void expect_printed_end(const char *expected) {
  const char *end = printed + (strlen(printed) > strlen(expected) ? strlen(printed) - strlen(expected) : 0);
  if (strcmp(end, expected))
    wrong_text(expected, end);
}
