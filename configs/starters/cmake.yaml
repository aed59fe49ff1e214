{% extends "base.yaml" %}
{% block setup %}

# Each checkout builds into its own {{ build }}/. This is never timed.
setup: cmake -S . -B {{ build }} -DCMAKE_BUILD_TYPE=Release{% for name in options %} -D{{ name }}=ON{% endfor %} && cmake --build {{ build }} --parallel $(getconf _NPROCESSORS_ONLN)
{% endblock %}
