#include <benchmark/benchmark.h>

unsigned work(long units);

static void Work(benchmark::State& state, long units) {
  for (auto _ : state) benchmark::DoNotOptimize(work(units));
}

BENCHMARK_CAPTURE(Work, small, 1);
BENCHMARK_CAPTURE(Work, medium, 20);
BENCHMARK_CAPTURE(Work, large, 100);

BENCHMARK_MAIN();
