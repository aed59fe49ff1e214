{% extends "base.yaml" %}
{% block goal %}
goal: {{ (message or goal) | block }}
{% endblock %}
{% block setup %}
{% if notes %}
notes: {{ notes }}  # the system message, which goes into every brief
{% endif %}
search: explore  # a worse program may be a parent too
carry: {{ carry | yaml }}  # it calls evaluator.py, and need not be committed
{% if requirements is not none %}

# Each checkout gets its own .venv. To use a Python that has these packages already, name it in metric.command instead.
setup: |
  set -e
  test -d .venv || python3 -m venv .venv
{% if requirements %}
  .venv/bin/pip install --quiet {{ requirements }}
{% endif %}
{% endif %}
{% endblock %}
{% block metric %}
  name: combined_score
  better: higher
{% endblock %}
{% block checks %}
ties: discard  # only the score counts
{% endblock %}
{% block behaviour %}{% endblock %}
{% block scope %}
  {{ "" if markers else "# " }}markers: true  # only the lines between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END may change
{% endblock %}
{% block budget %}
  stall: {{ stall }}
  # time: 45m  # default: from the baseline's timings
{% endblock %}
