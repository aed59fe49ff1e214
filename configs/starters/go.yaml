{% extends "base.yaml" %}
{% block setup %}

# Compiles each checkout's own code and tests. This is never timed.
setup: go test -run '^$' ./...
{% endblock %}
{% block metric %}
{% if benchmark %}
  command: go test -run '^$' -bench . -benchmem ./...
  # benchmark: BenchmarkName  # default: every one, each as a workload
{% else %}
  command: go test -count=1 ./...
{% endif %}
{% endblock %}
{% block checks %}
checks: [go test ./...]  # each must exit 0
{% if benchmark %}
# constraints: ["allocated_bytes <= 1x"]
{% endif %}
{% endblock %}
