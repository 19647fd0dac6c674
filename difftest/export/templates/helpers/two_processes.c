#include <signal.h>
#include <sys/wait.h>

#define FIRST_DONE 99

/* Returns 1 in a process that only builds, and then 0 in one that does the rest. The drivers' caches start empty. */
static int in_two_processes(void) {
  static const char *names[] = {"POCL_CACHE_DIR", "MESA_SHADER_CACHE_DIR", "CUDA_CACHE_PATH", "AMD_COMGR_CACHE_DIR",
                                "NEO_CACHE_DIR"};
  char caches[] = "/tmp/caches-XXXXXX";
  int ending = 0;
  if (!mkdtemp(caches))
    quit(125, "ERROR: cannot make a folder");
  for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
    setenv(names[i], caches, 1);
  for (int first = 1; first || (WIFEXITED(ending) && WEXITSTATUS(ending) == FIRST_DONE); first = 0) {
    pid_t child = fork();
    if (child == 0)
      return first;
    if (child < 0 || waitpid(child, &ending, 0) < 0)
      quit(125, "ERROR: cannot start a process");
  }
  remove_folder(caches);
  if (WIFSIGNALED(ending))
    raise(WTERMSIG(ending));
  _exit(WEXITSTATUS(ending));
}
