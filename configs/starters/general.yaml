{% extends "base.yaml" %}
{% block setup %}

# Runs after each checkout, and is never timed. Build here, so that each checkout runs its own code.
{{ "" if make else "# " }}setup: make
{% endblock %}
{% block about %}
  # It is timed, unless it prints a known tool's report or a line such as `METRIC score=12.5`.
{% endblock %}
