{% extends "base.yaml" %}
{% block setup %}

# Each checkout gets its own .venv, and so runs its own code. This is never timed.
setup: |
  set -e
  test -d .venv || python3 -m venv .venv
{% if package or requirements or missing %}
  .venv/bin/pip install --quiet{% if package %} -e {{ "'.[" ~ extras | join(",") ~ "]'" if extras else "." }}{% endif %}{% for file in requirements %} -r {{ file }}{% endfor %}{% for name in missing %} {{ name }}{% endfor +%}
{% endif %}
{% endblock %}
