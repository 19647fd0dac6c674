{% from "helpers/types.jinja" import bits, value, format, printed %}
{% if t.is_float %}
/* Orders the values, with -0 below +0. */
static cl_{{ t.signed.name }} {{ t.name }}_rank(cl_{{ t.name }} x)
{
  cl_{{ t.signed.name }} bits = {{ bits(t, "x") }};
  return bits < 0 ? bits ^ {{ "%#x" % t.signed.high }} : bits;
}

{% endif %}
/* `bounds` holds the low and high ends of each allowed range.{{ " A NaN there allows any NaN." if t.is_float }} */
static void expect_{{ t.name }}_within(const char *name, size_t i, cl_{{ t.name }} actual, const cl_{{ t.name }} *bounds, int ranges)
{
  for (const cl_{{ t.name }} *r = bounds; r < bounds + 2 * ranges; r += 2)
{% if t.is_float %}
    if ({{ value(t, "r[0]") }} != {{ value(t, "r[0]") }} ? {{ value(t, "actual") }} != {{ value(t, "actual") }}
        : {{ t.name }}_rank(r[0]) <= {{ t.name }}_rank(actual) && {{ t.name }}_rank(actual) <= {{ t.name }}_rank(r[1]))
{% else %}
    if (r[0] <= actual && actual <= r[1])
{% endif %}
      return;
  if (wrong++ >= 8)
    return;
  printf("%s[%zu]: expected", name, i);
  for (const cl_{{ t.name }} *r = bounds; r < bounds + 2 * ranges; r += 2)
    printf("%s {{ format(t) }} to {{ format(t) }}", r > bounds ? " or" : "",
           {{ printed(t, "r[0]") }}, {{ printed(t, "r[1]") }});
  printf(", actual {{ format(t) }}\n", {{ printed(t, "actual") }});
}
