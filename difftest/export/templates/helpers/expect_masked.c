{% from "helpers/types.jinja" import bits, format, printed %}
static void expect_{{ t.name }}_masked(const char *name, size_t i, cl_{{ t.name }} actual, cl_{{ t.name }} expected,
    unsigned long long mask)
{
  if ((({{ bits(t, "actual") }} ^ {{ bits(t, "expected") }}) & mask) && wrong++ < 8)
    printf("%s[%zu]: expected {{ format(t) }} under mask 0x%llx, actual {{ format(t) }}\n", name, i,
           {{ printed(t, "expected") }}, mask, {{ printed(t, "actual") }});
}
