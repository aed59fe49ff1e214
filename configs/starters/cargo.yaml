{% extends "base.yaml" %}
{% block setup %}

# Each checkout builds into its own target/. This is never timed.
setup: {{ built }} --quiet --no-run
{% endblock %}
{% block about %}
{% if not benchmark %}
  # Tests inside src/ can be edited; those in tests/ cannot.
{% endif %}
{% endblock %}
