goal: Count words faster without changing the counts
setup: sh build.sh
scope:
  edit: [src/count.rs]
  hide: [bench/unseen/]
metric:
  command: target/release/words bench/news.txt
  held_out: target/release/words bench/unseen/novel.txt
  name: wall_time
  min_gain: 5%
same_output: true
checks:
  - sh tests/check.sh
proposer:
  patches: proposals/
