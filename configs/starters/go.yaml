{% extends "base.yaml" %}
{% block setup %}

# Compiles each checkout's own code and tests. This is never timed.
setup: go test -run '^$' ./...
{% endblock %}
{% block metric %}
{% if benchmark and benchmark.suite %}
  # benchmark: BenchmarkName  # default: every one
{% endif %}
{% endblock %}
{% block checks %}
checks: [go test ./...]  # each must exit 0
{% if benchmark and benchmark.suite %}
# constraints: ["allocated_bytes <= 1x"]
{% endif %}
{% endblock %}
