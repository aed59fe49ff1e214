{# What every starter shares. The others fill in the blocks. #}
{% if schema %}
{{ schema }}
{% endif %}
{% block goal %}
goal: {{ goal | default("Make it faster without changing its behaviour") | yaml }}
{% endblock %}
{% if workdir %}
workdir: {{ workdir | scalar }}  # commands run there, and the paths below are relative to it
{% endif %}
{% block setup %}{% endblock %}

metric:
{% block about %}{% endblock %}
{% if benchmark %}
{% if benchmark.hint %}
  # {{ benchmark.hint[0] | upper }}{{ benchmark.hint[1:] }}.
{% endif %}
  command: {{ benchmark.command | scalar }}
{% for other in others %}
  # command: {{ other.command | scalar }}{{ "  # with file: " ~ other.file if other.file and other.file != benchmark.file else "  # with no file" if benchmark.file and not other.file }}
{% endfor %}
{% if benchmark.file %}
  file: {{ benchmark.file }}
{% endif %}
{% if benchmark.suite %}
  gain_on: any  # keeps a change that speeds up one benchmark and slows none; `overall` asks it of their geometric mean
{% endif %}
{% else %}
  command: {{ (timed_test or test) | scalar }}
  name: wall_time  # no benchmark was found, so this times the tests; `referee prepare` builds a better benchmark
{% endif %}
{% block metric %}{% endblock %}
  # held_out: COMMAND  # another workload, run only in verification, to catch overfitting
  # target: "< 10ms"

{% block checks %}
{{ "" if test else "# " }}checks: {{ [test or usual_test] | yaml }}  # each must exit 0
{% endblock %}
{% block behaviour %}
{% if record %}
# same_behaviour:  # catches what the tests miss: replays their calls, and variations of them, on both versions
#   record: {{ record | scalar }}
{% elif corpus %}
# same_behaviour:  # catches what the tests miss: compares both versions' output on these files, and on variations
#   command: PROGRAM {input}
#   inputs: {{ corpus }}/
{% endif %}
{% endblock %}

scope:
{% if edit %}
  edit: {{ edit | yaml }}
{% else %}
  # edit: [src/]  # default: everything {{ "in workdir " if workdir }}that is not protected
{% endif %}
  protect: {{ protect | yaml }}  # besides tool settings, manifests and the scripts named above
{% block scope %}{% endblock %}

budget:
  trials: {{ trials | default(10) }}
{% block budget %}
  # time: 45m  # default: from the baseline's timings
{% endblock %}

# proposer:  # or give --agent, --model, --proposer or --patches to `referee run`
#   agent: claude
