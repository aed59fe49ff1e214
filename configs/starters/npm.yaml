{% extends "base.yaml" %}
{% block setup %}

# Each checkout gets its own node_modules, and so runs its own code. This is never timed.
setup: {{ setup }}
{% endblock %}
