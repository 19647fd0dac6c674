static char working_folder[4096], folder[32];

/* These return 0 if they succeed. */
static int enter_folder(void) {
  strcpy(folder, "/tmp/headers-XXXXXX");
  return !getcwd(working_folder, sizeof(working_folder)) || !mkdtemp(folder) || chdir(folder);
}

static int put_file(const char *name, const char *text) {
  char path[1024];
  for (const char *slash = name; (slash = strchr(slash + 1, '/'));) {
    snprintf(path, sizeof(path), "%.*s", (int)(slash - name), name);
    mkdir(path, 0700);
  }
  FILE *file = fopen(name, "w");
  return !file || fputs(text, file) < 0 || fclose(file);
}

static int leave_folder(void) { return chdir(working_folder) || remove_folder(folder); }
