{% extends "base.yaml" %}
{% block setup %}

# Each checkout builds into its own bin/ and obj/. This is never timed.
setup: {% for each in build %}{{ " && " if not loop.first }}dotnet build {{ each }} -c Release --disable-build-servers{% endfor +%}
{% endblock %}
{% block checks %}
{% if checks %}
checks:  # each must exit 0
{% for each in checks %}
  - {{ each | scalar }}
{% endfor %}
{% else %}
# checks: [dotnet test -c Release --no-build]  # each must exit 0
{% endif %}
{% endblock %}
