{% extends "base.yaml" %}
{% block setup %}

# Each checkout builds its own classes. This is never timed.
setup: {{ setup | scalar }}
{% endblock %}
