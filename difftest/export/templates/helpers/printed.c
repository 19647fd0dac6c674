static void wrong_text(const char *expected, const char *actual) {
  wrong++;
  printf("expected to print \"%.2000s\"\nactually printed  \"%.2000s\"\n", expected, actual);
}
