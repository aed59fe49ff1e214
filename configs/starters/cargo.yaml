{% extends "base.yaml" %}
{% block setup %}

# Each checkout builds into its own target/. This is never timed.
setup: cargo {{ "bench " ~ benchmark if benchmark else "test --release" }} --quiet --no-run
{% endblock %}
{% block metric %}
{% if benchmark %}
  command: cargo bench {{ benchmark }}
{% else %}
  command: cargo test --release --quiet  # tests inside src/ can be edited; those in tests/ cannot
{% endif %}
{% endblock %}
{% block checks %}
checks: [cargo test --release --quiet]  # each must exit 0
{% endblock %}
