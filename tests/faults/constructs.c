/* Plants a different miscompilation in each of the random programs that share a source.
   Line N of FAULT_RULES is an extended regular expression, a tab, and the replacement, in which \1 to \9 are groups.
   It is for the program whose kernel has the variable fault_N. */
#include "layer.h"
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

static void rewrite(FILE *out, const char *text, int number) {
  char *rules = strdup(getenv("FAULT_RULES")), *rest = rules, *replacement = NULL;
  while (number-- >= 0) replacement = strsep(&rest, "\n");
  regex_t pattern;
  regmatch_t groups[10];
  if (regcomp(&pattern, strsep(&replacement, "\t"), REG_EXTENDED | REG_NEWLINE)) abort();
  for (int flags = 0; !regexec(&pattern, text, 10, groups, flags); text += groups[0].rm_eo, flags = REG_NOTBOL) {
    fwrite(text, 1, groups[0].rm_so, out);
    for (const char *next = replacement; *next; next++) {
      regmatch_t *group = *next == '\\' ? &groups[*++next - '0'] : NULL;
      if (group) fwrite(text + group->rm_so, 1, group->rm_eo - group->rm_so, out);
      else fputc(*next, out);
    }
  }
  fputs(text, out);
  regfree(&pattern);
  free(rules);
}

static cl_program create(cl_context context, cl_uint count, const char **parts, const size_t *lengths, cl_int *status) {
  if (count != 1) abort();
  char *text = lengths && *lengths ? strndup(*parts, *lengths) : strdup(*parts), *start = text, *changed;
  size_t size;
  FILE *out = open_memstream(&changed, &size);
  for (char *marker; (marker = strstr(start, " fault_"));) {
    char *end = strstr(marker, "\n}\n") + 2;
    *end = 0;
    rewrite(out, start, atoi(marker + strlen(" fault_")));
    fputc('\n', out);
    start = end + 1;
  }
  fputs(start, out);
  fclose(out);
  cl_program program = driver->clCreateProgramWithSource(context, 1, (const char **)&changed, NULL, status);
  free(changed);
  free(text);
  return program;
}

static void install(void) { layer.clCreateProgramWithSource = create; }
