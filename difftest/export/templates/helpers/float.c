{% if t.name == "half" %}
static double half_value(cl_half x)
{
  int exponent = x >> 10 & 31, fraction = x & 1023;
  double finite = (exponent ? (1024.0 + fraction) * (1 << (exponent - 1)) : fraction) / (1 << 24);
  return (x >> 15 ? -1 : 1) * (exponent < 31 ? finite : fraction ? NAN : INFINITY);
}
{% else %}
{% set unsigned = "unsigned" if t.size == 4 else "unsigned long long" %}
static {{ unsigned }} {{ t.name }}_bits(cl_{{ t.name }} x)
{
  {{ unsigned }} bits;
  memcpy(&bits, &x, sizeof(bits));
  return bits;
}
{% endif %}
