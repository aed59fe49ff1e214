goal: Lower the validation loss
scope:
  edit: [train.py]
  hide: [bench/unseen/]
metric:
  command: python3 -m bench.score bench/ball.json
  held_out: python3 -m bench.score bench/unseen/ball.json
  name: val_loss
  better: lower
  method: single
  min_gain: 5%
checks:
  - python3 -m tests.check
proposer:
  patches: proposals/
