/*!
{% for line in notes %}
{{ ("# " ~ line) | trim }}
{% endfor %}

[config]
name: {{ name }}
{% for line in config %}
{{ line }}
{% endfor %}
{% if test %}

[test]
name: {{ title }}
{% for line in test %}
{{ line }}
{% endfor %}
{% endif %}
!*/

{{ source }}
