{% extends "base.yaml" %}
{% block setup %}

# Each checkout builds into its own bin/ and obj/. This is never timed.
setup: {% for each in build %}{{ " && " if not loop.first }}dotnet build {{ each }} -c Release --disable-build-servers{% endfor +%}
{% endblock %}
{% block metric %}
{% if benchmark %}
  command: dotnet run --project {{ benchmark }} -c Release --no-build{{ " -- --filter '*' --exporters json" if report }}
{% if report %}
  file: BenchmarkDotNet.Artifacts/results/*-report*.json  # Main must pass its arguments on to BenchmarkDotNet
{% endif %}
{% else %}
  command: dotnet test {{ test[0] }} -c Release --no-build
{% endif %}
{% endblock %}
{% block checks %}
{% if test %}
checks:  # each must exit 0
{% for each in test %}
  - dotnet test {{ each }} -c Release --no-build
{% endfor %}
{% else %}
# checks: [dotnet test -c Release --no-build]  # each must exit 0
{% endif %}
{% endblock %}
