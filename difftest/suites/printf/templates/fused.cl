kernel void test(uint which, global const uchar *in, global int *out) {
  switch (which) {
{% for body in bodies %}
  case {{ loop.index0 }}: {
{% for statement in body %}
    {{ statement }}
{% endfor %}
    break;
  }
{% endfor %}
  }
}
