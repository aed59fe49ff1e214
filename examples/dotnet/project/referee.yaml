goal: Make the reconciliation job faster without changing its totals or allocating more
setup: sh build.sh
scope:
  edit: [src/]
  hide: [bench/unseen/]
metric:
  command: dotnet bin/Orders.dll bench/weekday.txt
  held_out: dotnet bin/Orders.dll bench/unseen/sale.txt
  name: wall_time
  min_gain: 5%
same_output: true
checks:
  - dotnet bin/Orders.dll test
constraints: ["allocated_bytes <= 1x", "cpu_time <= 1.1x"]
proposer:
  patches: proposals/
