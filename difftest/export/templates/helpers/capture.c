#include <unistd.h>

static FILE *captured;
static int real_stdout;
static char printed[(4 << 20) + 1]; /* the last megabyte of it; a backslash or unprintable byte is \xNN */

static int start_capture(void) {
  fflush(stdout);
  real_stdout = dup(STDOUT_FILENO);
  return (captured = tmpfile()) && dup2(fileno(captured), STDOUT_FILENO) >= 0;
}

static void end_capture(void) {
  char *end = printed;
  if (!captured)
    return;
  fflush(stdout);
  dup2(real_stdout, STDOUT_FILENO);
  close(real_stdout);
  if (fseek(captured, -(1 << 20), SEEK_END))
    rewind(captured);
  *end = 0;
  for (int c; (c = getc(captured)) != EOF;)
    end += sprintf(end, c == '\n' || (c >= ' ' && c <= '~' && c != '\\') ? "%c" : "\\x%02x", c);
  fclose(captured);
  captured = NULL;
}
