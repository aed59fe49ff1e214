{% extends "base.yaml" %}
{% block setup %}

# Each checkout gets its own node_modules, and so runs its own code. This is never timed.
setup: {{ tool }} {{ install }}{{ " && " ~ tool ~ " run build" if build }}
{% endblock %}
{% block metric %}
  command: {{ tool }} run {{ benchmark or "test" }}
{% endblock %}
{% block checks %}
{{ "" if test else "# " }}checks: [{{ tool }} test]  # each must exit 0
{% endblock %}
