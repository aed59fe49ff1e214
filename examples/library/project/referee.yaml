goal: Make pluralize and singularize faster without changing their results
scope:
  edit: [inflection/]
  hide: [bench/unseen/]
metric:
  command: python3 -m bench.run bench/requests.json
  held_out: python3 -m bench.run bench/unseen/migration.json
  name: wall_time
  min_gain: 5%
same_output: true
checks:
  - python3 -m tests.check
proposer:
  patches: proposals/
