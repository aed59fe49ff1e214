{# What every starter shares. The others fill in the blocks. #}
{% if schema %}
{{ schema }}
{% endif %}
goal: {{ goal | default("Make it faster without changing its behaviour") | yaml }}
{% block setup %}{% endblock %}

metric:
{% block metric %}{% endblock %}
{% if not benchmark %}
  name: wall_time  # no benchmark was found, so this times the tests; a benchmark of your own is a better yardstick
{% endif %}
  # held_out: COMMAND  # another workload, run only in verification, to catch overfitting
  # target: "< 10ms"

{% block checks %}{% endblock %}

scope:
{% if edit %}
  edit: {{ edit | yaml }}
{% else %}
  # edit: [src/]  # default: everything that is not protected
{% endif %}
  protect: {{ protect | yaml }}  # besides tool settings, manifests and the scripts named above

budget:
  trials: {{ trials | default(10) }}
{% block budget %}
  # time: 45m  # default: from the baseline's timings
{% endblock %}

# proposer:  # or give --agent, --model, --proposer or --patches to `referee run`
#   agent: claude
