{% set supervised = kind in ("crash", "hang") %}
{% set one_alarm = kind == "crash" and case.trials == 1 %}
{% set used = [setup, body, helpers | join, builds.functions.values() | join] | join %}
{{ (finding | synopsis | select | list + [
  "cc repro.c -lOpenCL && ./a.out [DEVICE] exits 1 on the bug, 0 without it, and 125 if it cannot run."]) | c_comment }}
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION {{ 300 if case.calls else 200 }}
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/opencl.h>
{% if "NAN" in used or "INFINITY" in used %}
#include <math.h>
{% endif %}
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
{% if supervised %}
#include <sys/wait.h>
{% endif %}
{% if supervised or case.prints %}
#include <unistd.h>
{% endif %}

{% include "helpers/sources.jinja" %}
static cl_device_id device;
{% if not in_main %}
static cl_context ctx;
static cl_command_queue queue;
{% if kernels %}
static cl_kernel {{ kernels | join(", ") }};
{% endif %}
{% endif %}
static cl_int status;
{% if case.prints %}
static int real_stdout;
{% endif %}
{% if supervised %}
static void quit(int code, const char *message) { puts(message); fflush(stdout); _exit(code); }
{% else %}
static void quit(int code, const char *message) { puts(message); exit(code); }
{% endif %}
#define CHECK(call) if ((status = (call))) {{ "print_to(real_stdout), " if case.prints }}\
  printf("line %d: %s: expected CL_SUCCESS, actual %d\n", __LINE__, #call, status), quit({{ '1, "FAIL"' if kind == "api-error" else '125, "ERROR"' }})
{% include "helpers/helpers.jinja" %}

static void find_device(const char *wanted) { /* an index, or part of a name */
  cl_platform_id platforms[17] = {0};
  char platform[256] = "", name[256] = "", *end;
  clGetPlatformIDs(16, platforms, NULL);
  for (int p = 0, index = strtol(wanted, &end, 10); platforms[p]; p++) {
    cl_device_id devices[65] = {0};
    clGetPlatformInfo(platforms[p], CL_PLATFORM_NAME, sizeof(platform), platform, NULL);
    clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 64, devices, NULL);
    for (int d = 0; (device = devices[d]) && !clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof(name), name, NULL); d++)
      if (*end ? strcasestr(platform, wanted) || strcasestr(name, wanted) : !index--)
        return (void)printf("device: %s: %s\n", platform, name);
  }
  quit(125, "ERROR: no such device");
}
{% if builds.programs and shows_build_log %}

static void rejected(cl_program program, const char *call) {
  static char log[1 << 20];
  if (program) clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof(log), log, NULL);
  printf("%s: expected CL_SUCCESS, actual %d\n%s\n", call, status, log);
  quit(1, "FAIL");
}
{% endif %}
{% include "helpers/builds.jinja" %}
{% if supervised %}

static void supervise(void) { /* returns in a child process, and the parent waits to see how that ends */
  int ending, child = fork();
  if (child == 0) return;
  if (child < 0 || waitpid(child, &ending, 0) < 0) quit(125, "ERROR: cannot start a process");
{% if kind == "hang" %}
  if (WIFSIGNALED(ending)) printf("expected the test to complete, actual: %s\n",
    WTERMSIG(ending) == SIGALRM ? "the driver does not return" : strsignal(WTERMSIG(ending)));
{% else %}
  if (WIFSIGNALED(ending)) printf("expected the test to complete, actual: %s\n", strsignal(WTERMSIG(ending)));
{% endif %}
  else if (WEXITSTATUS(ending) == 100 || WEXITSTATUS(ending) == 125) exit(WEXITSTATUS(ending) == 100 ? 0 : 125);
  quit(1, "FAIL");
}
{% endif %}
{% set timed_body = ("  alarm(%d);\n" % seconds if supervised and not one_alarm else "") ~ body %}
{% if body and not in_main %}

static void trial(void) {
{{ timed_body }}
}
{% endif %}

int main(int argc, char **argv) {
{% for name, value in (finding.origin.environment if finding.origin else ()) %}
  setenv({{ name | c_string }}, {{ value | c_string }}, 0);
{% endfor %}
{% if "cache" not in builds.reuses %}
  setenv("POCL_KERNEL_CACHE", "0", 0), setenv("MESA_SHADER_CACHE_DISABLE", "true", 0); /* a cache would hide a fix */
{% endif %}
{% if supervised %}
  setvbuf(stdout, NULL, _IOLBF, 0);
  supervise();
{% endif %}
{% if case.prints %}
  real_stdout = dup(STDOUT_FILENO);
{% endif %}
{% if builds.reuses %}
  int first = in_two_processes();
{% endif %}
{% if supervised %}
  alarm({{ build_seconds + seconds * one_alarm }});
{% endif %}
  find_device(argc > 1 ? argv[1] : "0");
{% if requirements %}
{{ requirements }}
{% endif %}
  {{ "cl_context " if in_main }}ctx = clCreateContext(NULL, 1, &device, NULL, NULL, &status); CHECK(status);
  {{ "cl_command_queue " if in_main }}queue = clCreateCommandQueue(ctx, device, 0, &status); CHECK(status);
{% if setup %}
{{ setup }}
{% endif %}
{% if body and case.trials > 1 %}
  for (int n = 0; n < {{ case.trials }}{{ " && !wrong" if checks }}; n++){{ " {" if in_main }}
{{ (timed_body if in_main else "  trial();") | indent(2, first=True) }}
{% if in_main %}
  }
{% endif %}
{% elif body %}
{{ timed_body if in_main else "  trial();" }}
{% endif %}
{% if supervised %}
  quit({{ 'wrong ? 1 : 100, wrong ? "wrong results" : ' if checks else "100, " }}"PASS"); /* not 0, which a driver that gives up might exit with */
{% elif checks %}
  quit(wrong > 0, wrong ? "FAIL" : "PASS");
{% else %}
  quit(0, "PASS");
{% endif %}
}
