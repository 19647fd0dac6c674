{% from "helpers/types.jinja" import bits, format, printed %}
static void expect_{{ t.name }}(const char *name, size_t i, cl_{{ t.name }} actual, cl_{{ t.name }} expected)
{
  if ({{ bits(t, "actual") }} != {{ bits(t, "expected") }} && wrong++ < 8)
    printf("%s[%zu]: expected {{ format(t) }}, actual {{ format(t) }}\n", name, i,
           {{ printed(t, "expected") }}, {{ printed(t, "actual") }});
}
