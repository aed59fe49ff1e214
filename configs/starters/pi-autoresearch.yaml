{% extends "base.yaml" %}
{% block setup %}
{% if notes %}
notes: {{ notes | yaml }}  # goes into every brief
{% endif %}
{% if carry %}
carry: {{ carry | yaml }}  # not committed, so it is copied into each checkout
{% endif %}
# setup: COMMAND  # builds or installs in each checkout, if the script does not; never timed
{% endblock %}
{% block metric %}
  format: metric  # METRIC lines; a name that is printed twice is no result
{% if name %}
  name: {{ name | yaml }}
{% else %}
  # name: total_ms  # needed if the script prints several
{% endif %}
  {{ "" if better else "# " }}better: {{ better or "lower  # or higher" }}
{% endblock %}
{% block checks %}
{{ "" if test else "# " }}checks: {{ [test or "COMMAND"] | yaml }}  # each must exit 0
{% endblock %}
{% block behaviour %}{% endblock %}
