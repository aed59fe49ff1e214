"""Reports recorded from the real harnesses, test runners and linters."""

import pytest
from tests.helpers.reports import chosen, fixture, run

from referee.core.readers import (
    Crashed,
    NoMetric,
    Output,
    extract,
    secondary_values,
    why_not_comparable,
    without_metric,
)

LONG = "a rather long name for a large sum of 2 x 2"


@pytest.mark.parametrize(
    ("file", "row", "values"),
    [
        ("google-benchmark.txt", "BM_Sum/8", {"time": 8.26e-9, "cpu_time": 4.53e-9, "iterations": 4187283}),
        ("google-benchmark.txt", "BM_Sum/100000", {"mean": 64754e-9, "throughput": 2.40824e9}),
        ("google-benchmark.txt", "BM_Copy<int, long>", {"time": 614e-6, "throughput": 2.76866 * 2**30, "hits": 2500}),
        ("google-benchmark-repeated.txt", "BM_Copy<int, long>", {"time": 706e-6, "mean": 2102e-6 / 3}),
        ("google-benchmark-tabular.txt", "BM_Copy<int, long>", {"time": 508e-6, "mean": 453e-6, "hits": 2500}),
        ("google-benchmark-repeated.json", "Work/small", {"time": 4328061.3e-9, "cpu_time": 773048.7e-9}),
        ("criterion-0.3.txt", "w2000", {"time": 25.494e-3}),
        ("k6-export.json", "http_req_duration", {"time": 13.762171e-3, "p95": 37.032129e-3}),
        ("k6-export.json", "http_req_failed", {"errors": 1, "error_rate": 12.5}),
        ("hyperfine-once.txt", "sleep 1", {"time": 1.002, "cpu_time": 0.001, "iterations": 1}),
        ("hyperfine-console.txt", "nap", {"time": 0.0221, "min": 0.0219, "cpu_time": 0.0017, "iterations": 3}),
        ("pyperf.txt", "sum: small", {"time": 1.01e-6, "mean": 1.01e-6}),
        ("vitest-3-compared.txt", "small [taxes]", {"time": 1 / 3784.35, "mean": 1 / 3784.35, "iterations": 217}),
        ("vitest-5.txt", "large 2 x 2", {"time": 1 / 385.74, "mean": 4.0109e-3, "p99": 10.9946e-3}),
        ("vitest-5.txt", "small [alone]", {"throughput": 119992.36}),
        ("vitest-5-threw.json", "large 2 x 2", {"time": 2.3468145e-3, "mean": 3.7170238e-3, "iterations": 6}),
        ("tinybench.txt", "it's large", {"time": 2213471e-9, "mean": 4071186e-9, "throughput": 370, "iterations": 5}),
        ("tinybench-2.txt", "small", {"time": 1017.9195e-9, "throughput": 982395.9}),
        ("mitata.txt", LONG, {"time": 2.26e-3, "min": 2.02e-3, "max": 6.06e-3, "p75": 2.28e-3, "p99": 3.55e-3}),
        ("mitata.md", "small [taxes]", {"mean": 3.28e-6, "min": 2.2e-6, "p99": 10.26e-6, "max": 11.44e-6}),
        ("mitata-0.txt", LONG, {"time": 2881e-6, "max": 7632e-6, "p99": 6532e-6}),
        ("mitata.json", "sum(1000)", {"time": 2484e-9, "mean": 2578.27777e-9, "iterations": 227807}),
        ("catch2-commas.txt", "large", {"time": 9.459e-6}),
        ("catch2-commas.txt", "tiny", {"time": 7.00578e-9, "iterations": 3 * 2653}),
    ],
)
def test_a_rows_values(file, row, values):
    for text in (fixture(file), f"> shop@1.0.0 bench\n{fixture(file)}\nDone.\n".replace("\n", "\r\n")):
        where = {"benchmark": row, "format": chosen(text, benchmark=row).format}  # else cpu_time is measured outside
        found = {name: run(chosen(text, **where, name=name), text).values for name in values}
        assert {name: value for name, rows in found.items() for value in rows.values()} == pytest.approx(values)


@pytest.mark.parametrize(
    ("file", "rows"),
    [
        ("google-benchmark-repeated.txt", ["BM_Copy<int, long>", "BM_Open/real_time"]),
        ("pyperf.txt", ["sum: small", "sort"]),
        # Figures that an earlier run stored are no workload.
        ("pytest-benchmark-compared.txt", ["test_w"]),
        ("vitest-3-compared.txt", ["small [cart.bench.js > totals]", "large 2 x 2", "small [cart.bench.js > taxes]"]),
        ("vitest-5-stored.json", ["first", "now"]),
        # The benchmark's own messages came between a name and its figure.
        ("criterion-bencher-chatty.txt", ["load/100", "find"]),
        ("go-chatty.txt", ["BenchmarkDots-2", "BenchmarkLines-2", "BenchmarkQuiet/a-2"]),
        ("go-chatty-verbose.txt", ["BenchmarkDots-2", "BenchmarkLines-2", "BenchmarkQuiet/a-2"]),
        ("catch2-chatty.txt", ["large", "tiny"]),
        ("catch2-dots.txt", ["large", "tiny"]),
    ],
)
def test_the_workloads_are_the_rows_that_this_run_measured(file, rows):
    assert chosen(fixture(file)).rows == rows


def test_criterions_saved_baselines_are_no_workloads():
    estimates = b'{"mean": {"point_estimate": 1}, "median": {"point_estimate": 1}, "std_dev": {"point_estimate": 1}}'
    files = {f"target/criterion/{path}/estimates.json": estimates for path in ("a/new", "a/main", "gone/base")}
    assert list(secondary_values(Output(b"", files=files))["time"]) == ["a"]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("criterion-bencher-chatty.txt", "bench:        1733 ns", "bench: retrying\n1733 ns"),
        ("criterion-bencher-chatty.txt", "test load/100 ... ", "test load\n/100 ... "),
        ("go-chatty.txt", "490.1 ns/op", "slow disk\n490.1 ns/op"),
        ("go-chatty.txt", "BenchmarkDots-2    \t", ""),
        ("catch2-dots.txt", "608.772 us", "\n608.772 us"),
        ("google-benchmark-repeated.txt", "BM_Open/real_time              0.537", "BM_Open/real_time\n   0.537"),
        ("hyperfine-once.txt", "11.2 ms", "\n11.2 ms"),
        ("vitest-3-compared.txt", "· large 2 x 2 ", "· large 2 x 2 slow disk\n"),
        ("tinybench-2.txt", "'982,395' │", "'982,395' slow disk\n"),
    ],
)
def test_a_row_that_is_broken_up_spoils_the_run(file, old, new):
    assert old in fixture(file)
    with pytest.raises(NoMetric, match="other output"):
        chosen(fixture(file).replace(old, new))


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("google-benchmark.txt", "no drawer"),
        ("hyperfine-console.txt", "'broken' has no result"),
        ("vitest-3-threw.txt", "'boom' has no result"),
        ("vitest-5-threw.json", "'broken' has no result"),
        ("tinybench.txt", "no items"),
        ("mitata.txt", "no items"),
        ("mitata-0.txt", "no items"),
        ("mitata.md", "no items"),
        ("mitata.json", "'boom' has no result"),
        ("mypy-unparsed.txt", "prevented further checking"),
        ("go-test-quiet.txt", "go test -v"),
    ],
)
def test_what_failed_is_refused_by_name(file, message):
    with pytest.raises(NoMetric, match=message):
        chosen(fixture(file))


def test_hyperfines_warning_on_the_other_stream_spoils_every_row():
    text = fixture("hyperfine-once.txt")
    with pytest.raises(NoMetric, match="runs failed"):
        extract(chosen(text), Output(text.encode(), b"  Warning: Ignoring non-zero exit code.\n"))


def test_a_decimal_comma_is_never_taken_for_thousands():
    assert run(chosen(text := fixture("catch2.txt").replace("30.5", "30,5").split("empty")[0]), text).values == {
        "a basket with far more than the usual number of items 100": 30.5e-6
    }
    text = fixture("google-benchmark-tabular.txt").replace(".", ",")
    assert run(chosen(text), text).values["BM_Copy<int, long>"] == 508e-6
    with pytest.raises(NoMetric, match="decimal comma"):
        chosen("test copy ... bench:       30,5 ns/iter (+/- 1)")


def test_a_mean_of_one_digit_does_not_stand_in():
    assert chosen(fixture("vitest-5.txt")).mean is None
    assert chosen(fixture("vitest-5.txt"), benchmark="large 2 x 2").mean == "mean"


@pytest.mark.parametrize("file", ["google-benchmark.txt", "hyperfine-once.txt", "pyperf.txt", "tinybench-2.txt"])
def test_a_harnesss_table_is_no_part_of_behaviour(file):
    table = fixture(file).rpartition("affected.\n")[2]
    choice = chosen(table.replace("BM_Open/real_time  ERROR", ""))
    assert without_metric(choice, f"sum 7\n{table.partition('BM_Open')[0]}".encode()) == b"sum 7\n"


@pytest.mark.parametrize(
    ("file", "format", "counts"),
    [
        ("go-test.txt", "go-test", {"passed": 4, "failed": 2, "errors": 0, "skipped": 1}),
        ("go-test.jsonl", "go-test", {"passed": 4, "failed": 2, "errors": 0, "skipped": 1}),
        ("go-build.txt", "go-test", {"passed": 2, "errors": 1, "failures": 3}),
        ("jest.txt", "jest", {"passed": 2, "failures": 1, "skipped": 2, "tests": 3}),
        ("jest-broken.txt", "jest", {"failed": 1, "errors": 1}),
        ("jest.json", "jest", {"passed": 2, "failed": 1, "errors": 1}),
        ("vitest-run.txt", "vitest-test", {"passed": 2, "failures": 1, "skipped": 2}),
        ("vitest-run-broken.txt", "vitest-test", {"failed": 1, "errors": 1}),
        ("vitest-run-unhandled.txt", "vitest-test", {"passed": 3, "errors": 1, "skipped": 3}),
        ("ruff.txt", "ruff", {"errors": 4}),
        ("ruff.json", "ruff", {"errors": 4}),
        ("mypy.txt", "mypy", {"errors": 2}),
        ("pytest-subtests.txt", "pytest", {"failed": 3, "tests": 2}),
    ],
)
def test_counts(file, format, counts):
    text = fixture(file)
    assert (chosen(text, 1).format, chosen(text, 1).counts_cases) == (format, True)
    assert {name: run(chosen(text, 1, name=name), text, 1).values[""] for name in counts} == counts
    with pytest.raises(Crashed):
        run(chosen(text, 1), text, 2)


JEST = "Test Suites: 1 passed, 1 total\nTests:       {}, 5 total\n"
SUBTESTS = "2 passed, 4 subtests passed in 0.1s"


@pytest.mark.parametrize(
    ("baseline", "candidate", "message"),
    [
        (fixture("ruff.txt"), "All checks passed!", None),
        (fixture("ruff.json"), "[]", None),
        (fixture("ruff.txt"), "Found 3 errors (2 fixed, 1 remaining).", None),
        (fixture("ruff.txt"), fixture("ruff-unparsed.txt"), "do not parse"),
        (fixture("mypy.txt"), "Success: no issues found in 2 source files", None),
        (fixture("mypy.txt"), "Success: no issues found in 1 source file", "fewer files"),
        (fixture("jest.txt"), JEST.format("1 skipped, 1 todo, 3 passed"), None),
        (fixture("jest.txt"), JEST.format("2 skipped, 1 todo, 2 passed"), "fewer tests"),
        (fixture("go-test.txt"), fixture("go-build.txt"), "fewer tests"),
        (fixture("go-test.txt"), fixture("go-test.txt").replace("--- FAIL", "--- SKIP"), "fewer tests"),
        (fixture("pytest-subtests.txt"), SUBTESTS, None),
        (fixture("pytest-subtests.txt"), "2 passed in 0.1s", None),
        (fixture("pytest-subtests.txt"), "1 passed, 9 subtests passed in 0.1s", "fewer tests"),
        ("3 failed, 2 passed in 0.1s", SUBTESTS, None),
        ("3 failed, 2 passed, 4 subtests passed in 0.1s", SUBTESTS, "fewer tests"),
        ("FAILED a\nFAILED b\nFAILED c\n3 failed, 2 passed in 0.1s", SUBTESTS, "fewer tests"),
    ],
)
def test_only_a_real_fix_lowers_a_count(baseline, candidate, message):
    choice = chosen(baseline, target="0")
    sentence = why_not_comparable(run(choice, baseline), run(choice, candidate))
    assert sentence is None if message is None else message in sentence


@pytest.mark.parametrize(
    "text", [JEST.format("5 passed"), "All checks passed!\n", "ok  \texample.com/shop\t0.1s\n", fixture("jest.txt")]
)
def test_a_step_before_the_benchmark_does_not_become_the_metric(text):
    assert chosen(f"{text}METRIC cost=3\n").name == "cost"
    assert chosen(f"{text}Score: 11/15\n", target="13/15").name == "Score"
    with pytest.raises(Crashed):
        run(chosen("METRIC cost=3"), text, 1)


def test_a_run_with_no_findings_is_timed_unless_a_count_is_asked_for():
    assert chosen(JEST.format("5 passed")) is None
    assert chosen("Success: no issues found in 2 source files", target="< 1s") is None
    assert chosen("All checks passed!\n42", better="lower").format == "number"
    assert chosen("All checks passed!\nerrors: 3", name="errors").format == "text"
    assert chosen(JEST.format("5 passed"), target="all pass").format == "jest"


def test_a_metric_line_beats_a_harnesss_text():
    assert chosen(fixture("hyperfine-once.txt") + "METRIC best_ms=3\n").name == "best_ms"
