{% set supervised = kind in ("crash", "hang") %}
{% set checks = case.expectations | length > 0 %}
{{ (finding | synopsis + [
  "cc repro.c -lOpenCL && ./a.out [device index, or part of its name]",
  "Exits 1 on the bug, 0 without it, and 125 if the test cannot run."]) | c_comment }}
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION {{ 300 if case.calls else 200 }}
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/opencl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
{% if supervised %}
#include <sys/wait.h>
#include <unistd.h>
{% endif %}

{% include "helpers/sources.jinja" %}
static cl_device_id device;
static cl_context ctx;
static cl_command_queue queue;
{% if kernels %}
static cl_kernel {{ kernels | join(", ") }};
{% endif %}
static cl_int status;
{% if case.prints %}
static void end_capture(void);
{% endif %}

static void quit(int code, const char *message)
{
  puts(message);
{% if supervised %}
  fflush(stdout);
  _exit(code ? code : 100); /* not 0, which a driver that gives up might exit with */
{% else %}
  exit(code);
{% endif %}
}

#define CHECK(call) \
  do { \
    if ((status = (call)) != CL_SUCCESS) { \
{% if case.prints %}
      end_capture(); \
{% endif %}
      printf("line %d: %s: expected CL_SUCCESS, actual %d\n", __LINE__, #call, status); \
      quit({{ '1, "FAIL"' if kind == "api-error" else '125, "ERROR"' }}); \
    } \
  } while (0)

static void find_device(const char *wanted)
{
  cl_platform_id platforms[16];
  cl_device_id devices[64];
  cl_uint platform_count = 0, index = 0;
  clGetPlatformIDs(16, platforms, &platform_count);
  for (cl_uint p = 0; p < platform_count && p < 16; p++) {
    cl_uint count = 0;
    clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 64, devices, &count);
    for (cl_uint d = 0; d < count && d < 64; d++, index++) {
      char platform[256] = "", name[256] = "", *end;
      clGetPlatformInfo(platforms[p], CL_PLATFORM_NAME, sizeof(platform), platform, NULL);
      clGetDeviceInfo(device = devices[d], CL_DEVICE_NAME, sizeof(name), name, NULL);
      unsigned long number = strtoul(wanted, &end, 10);
      if (*end ? strcasestr(platform, wanted) || strcasestr(name, wanted) : number == index) {
        printf("device: %s: %s\n", platform, name);
        return;
      }
    }
  }
  quit(125, "ERROR: no such device");
}
{% for helper in helpers %}

{{ helper }}
{% endfor %}
{% if builds.programs %}

static void rejected(cl_program program, const char *call)
{
  static char log[1 << 20];
  if (program) clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof(log), log, NULL);
  printf("%s: expected CL_SUCCESS, actual %d\n%s\n", call, status, log);
  quit({{ '1, "FAIL"' if kind == "build-error" or (kind, finding.failure.phase) == ("api-error", "build") else '125, "ERROR"' }});
}
{% endif %}
{% include "helpers/builds.jinja" %}
{% if supervised %}

/* Returns in a child process. The parent waits to see how that ends. */
static void supervise(void)
{
  int ending;
  pid_t child = fork();
  if (child == 0)
    return;
  if (child < 0 || waitpid(child, &ending, 0) < 0)
    quit(125, "ERROR: cannot start a process");
  if (WIFSIGNALED(ending))
    printf("expected the test to complete, actual: %s\n",
           WTERMSIG(ending) == SIGALRM ? "the driver does not return" : strsignal(WTERMSIG(ending)));
  else if (WEXITSTATUS(ending) == 100 || WEXITSTATUS(ending) == 125)
    exit(WEXITSTATUS(ending) == 100 ? 0 : 125);
  quit(1, "FAIL");
}
{% endif %}
{% if body %}

static void trial(void)
{
{% if supervised %}
  alarm({{ seconds }});
{% endif %}
{{ body }}
}
{% endif %}

int main(int argc, char **argv)
{
{% for name, value in (finding.origin.environment if finding.origin else ()) %}
  setenv({{ name | c_string }}, {{ value | c_string }}, 0);
{% endfor %}
{% if "cache" not in builds.reuses %}
  /* A cached binary would hide a fix. */
  setenv("POCL_KERNEL_CACHE", "0", 0);
  setenv("MESA_SHADER_CACHE_DISABLE", "true", 0);
{% endif %}
{% if supervised %}
  setvbuf(stdout, NULL, _IOLBF, 0);
  supervise();
{% endif %}
{% if builds.reuses %}
  int first = in_two_processes();
{% endif %}
{% if supervised %}
  alarm({{ build_seconds }});
{% endif %}
  find_device(argc > 1 ? argv[1] : "0");
{% if requirements %}
{{ requirements }}
{% endif %}
  ctx = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  CHECK(status);
  queue = clCreateCommandQueue(ctx, device, 0, &status);
  CHECK(status);
{% if setup %}
{{ setup }}
{% endif %}
{% if body and case.trials > 1 %}
  for (int n = 0; n < {{ case.trials }}{{ " && !wrong" if checks }}; n++)
    trial();
{% elif body %}
  trial();
{% endif %}
{% if checks %}
  if (wrong)
    quit(1, "{{ "wrong results" if supervised else "FAIL" }}");
{% endif %}
  quit(0, "PASS");
}
