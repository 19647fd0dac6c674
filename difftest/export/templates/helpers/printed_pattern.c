#include <regex.h>

/* The pattern has the other styles that an implementation may choose. */
static void expect_printed_pattern(const char *expected, const char *pattern) {
  regex_t allowed;
  if (regcomp(&allowed, pattern, REG_EXTENDED | REG_NOSUB))
    exit(125);
  if (strcmp(printed, expected) && regexec(&allowed, printed, 0, NULL, 0))
    wrong_text(expected, printed);
  regfree(&allowed);
}
