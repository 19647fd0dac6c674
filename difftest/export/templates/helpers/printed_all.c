static void expect_printed_all(const char *expected) {
  if (strcmp(printed, expected))
    wrong_text(expected, printed);
}
