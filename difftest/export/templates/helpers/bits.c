{% set unsigned = "unsigned" if t.size == 4 else "unsigned long long" %}
static {{ unsigned }} {{ t.name }}_bits({{ t.name }} x) { union { {{ t.name }} x; {{ unsigned }} bits; } u = {x}; return u.bits; }
