{% extends "base.yaml" %}
{% block setup %}
notes: program.md  # goes into every brief
{% if uv %}

# Each checkout gets its own .venv. This is never timed. Run `uv run prepare.py` once yourself, for the data.
setup: uv sync --quiet{{ " --frozen" if locked }}
{% endif %}
{% endblock %}
{% block metric %}
  name: {{ name | yaml }}
  {{ "" if better else "# " }}better: {{ better or "lower  # or higher" }}
  method: single  # one run a trial; keeps are provisional until verification
  min_gain: 0.1%  # a loss moves by far less than the default, 2%
  warmup: 0
{% endblock %}
{% block checks %}
constraints:
  - wall_time <= 1.25x  # train.py keeps its own time, and training for longer is not a gain
  # - peak_vram_mb <= 1.2x
{% endblock %}
{% block behaviour %}{% endblock %}
{% block budget %}
  # time: 8h  # default: from the baseline's timings
  run_timeout: 10m
{% endblock %}
