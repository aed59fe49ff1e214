{% extends "base.yaml" %}
{% block setup %}

# Each checkout gets its own .venv, and so runs its own code. This is never timed.
setup: uv sync --quiet{{ " --frozen" if locked }}{{ " --no-default-groups" if skips_default_groups }}{% for extra in extras %} --extra {{ extra }}{% endfor %}{% for group in groups %} --group {{ group }}{% endfor %}{{ " --inexact && uv pip install --quiet --python " ~ venv ~ " " ~ missing | join(" ") if missing }}
{% endblock %}
