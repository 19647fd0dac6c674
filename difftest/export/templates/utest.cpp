{% set name, more_kernels = finding.name, kernels[1:] %}
{{ finding | synopsis | c_comment }}
#include <cmath>
{% if kind == "hang" %}
#include <csignal>
{% endif %}
#include <cstring>
{% if kind == "hang" or case.prints %}
#include <unistd.h>
{% endif %}
#include "utest_helper.hpp"
{% if builds.texts %}

{% include "helpers/sources.jinja" %}
{% endif %}
{% if more_kernels %}

static cl_kernel {{ more_kernels | join(", ") }};
{% endif %}
{% if helpers and "\n}" not in helpers | first %}

{% endif %}
{% include "helpers/helpers.jinja" %}
{% include "helpers/builds.jinja" %}
{% if kind == "hang" %}

namespace {
/* Nothing can interrupt a hung driver, so this ends the whole run. */
struct Watchdog {
  Watchdog() { signal(SIGALRM, expire); alarm({{ build_seconds }}); }
  ~Watchdog() { alarm(0); }
  static void expire(int)
  {
    const char message[] = "    [FAILED]\n    the driver does not return\n";
    _exit(write(STDOUT_FILENO, message, sizeof(message) - 1) < 0 ? 2 : 1);
  }
};
}
{% endif %}
{% set timed_body = ("  alarm(%d);\n" % seconds if kind == "hang" else "") ~ body %}
{% if body and (case.trials > 1 or case.calls) %}

static void trial(void)
{
{{ timed_body }}
}
{% endif %}

static void {{ name }}(void)
{
{% if kind == "hang" %}
  Watchdog watchdog;
{% endif %}
{% if setup %}
{{ setup }}
{{ "\n" if body else "" -}}
{% endif %}
{% if body and (case.trials > 1 or case.calls) %}
  for (int n = 0; n < {{ case.trials }}{{ " && !wrong" if checks }}; n++) {
    trial();
    cl_buffer_destroy();
  }
{% elif body %}
{{ timed_body }}
{% endif %}
{% for kernel in more_kernels %}
  OCL_CALL(clReleaseKernel, {{ kernel }});
{% endfor %}
{% if checks %}
  OCL_ASSERT(wrong == 0);
{% endif %}
}

MAKE_UTEST_FROM_FUNCTION{{ "_WITH_ISSUE" if with_issue }}({{ name }});
