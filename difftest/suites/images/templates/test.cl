{% set image_type = "image" ~ image.type ~ ("_depth" if image.format.order == "DEPTH" else "") ~ "_t" %}
{% if function == "read" %}
{% if action.declared == "program" %}
constant sampler_t sampler = {{ action.sampler }};
{% endif %}
kernel void test({{ access }} {{ image_type }} image, {{ "sampler_t sampler, " if action.sampler and not action.declared }}global const {{ coordinate }} *at, {{ "global const " ~ color ~ " *color, " if action.written }}global {{ color }} *out) {
{% if action.declared == "kernel" %}
  const sampler_t sampler = {{ action.sampler }};
{% endif %}
  size_t i = get_global_id(0);
{% if action.written %}
  write_image{{ suffix }}(image, at[i], color[i]);
  atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
{% endif %}
  out[i] = read_image{{ suffix }}(image, {{ "sampler, " if action.sampler }}at[i]);
}
{% elif function == "write" %}
kernel void test(write_only {{ image_type }} image, global const {{ coordinate }} *at, global const {{ color }} *color) {
  size_t i = get_global_id(0);
  write_image{{ suffix }}(image, at[i], color[i]);
}
{% else %}
constant int orders[] = { CLK_{{ action.orders | join(", CLK_") }} };
constant int data_types[] = { CLK_{{ action.data_types | join(", CLK_") }} };
kernel void test({{ access }} {{ image_type }} image, int order, int data_type, global int *out) {
{% for query in queries %}
  out[{{ loop.index0 }}] = {{ query }};
{% endfor %}
}
{% endif %}
