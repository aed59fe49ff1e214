goal: Make search faster without changing its results
scope:
  edit: [search.py]
  hide: [bench/unseen/]
metric:
  command:
    common: python3 bench/run.py bench/common.txt
    mixed: python3 bench/run.py bench/mixed.txt
  held_out: python3 bench/run.py bench/unseen/queries.txt
  name: wall_time
  min_gain: 5%
same_output: true
checks:
  - python3 tests/check.py
constraints: ["peak_memory <= 64MB"]
budget:
  reserve: 1m
proposer:
  patches: proposals/
