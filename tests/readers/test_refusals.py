"""Outputs from which the usual default would measure the wrong thing."""

import json
import time

import pytest
from tests.helpers.reports import chosen, fixture

from referee.core.readers import (
    MetricChoice,
    NoMetric,
    Output,
    extract,
    regex_and_path,
    why_not_comparable,
    without_metric,
)

# The first two are recorded; the others are written after those tools' layouts.
REPORTS = [
    fixture("k6-console.txt"),
    fixture("hyperfine.md"),
    "Benchmark   Mode  Cnt  Score   Error  Units\nCart.total  avgt    5  3.100 ± 0.1  ns/op",
    "| Method | Mean     | Error   | StdDev  |\n| Total  | 30.52 us | 0.11 us | 0.10 us |",
    "cart   fastest │ slowest │ median │ mean │ samples │ iters\n╰─ total  1.2 µs │ 2 µs │ 1.3 µs │ 1.4 µs │ 100 │ 400",
    "Name   ips   average  deviation   median   99th %\ntotal  2.34 K  426.84 μs  ±9.88%  418.72 μs  720.20 μs",
    "               total      1.234M (± 2.1%) i/s -      6.2M in   5.02s",
    "Requests per second:    1234.56 [#/sec] (mean)",
    "total: 48211 ops/sec over 3 rounds",
    '{"total": {"mean_ns": 120, "stddev_ns": 3}}',
]


@pytest.mark.parametrize("text", REPORTS)
def test_what_only_looks_like_a_report_is_not_timed_from_outside_unless_named(text):
    for options in ({}, {"target": "< 1s"}):
        with pytest.raises(NoMetric, match=r"looks like a benchmark's report.*wall_time"):
            chosen(text, **options)
    assert chosen(text, name="wall_time") is None


@pytest.mark.parametrize(
    "text",
    [
        "parsed 120 files in 340 ms, 3 warnings",
        "count 5\nmean 3.0\nstd 1.6\nmin 1.0\nmax 5.0",
        "100%|██████████| 500/500 [00:01<00:00, 410.21it/s]",
        "real\t0m0.310s\nuser\t0m0.290s\nsys\t0m0.010s",
        "g = 9.81 ± 0.02 m/s2 after 400 iterations",
    ],
)
def test_ordinary_output_is_still_timed(text):
    assert chosen(text, goal="Make it faster", command="python bench.py --benchmark-mode") is None


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (fixture("pytest-xdist.txt"), {}, "-n 0"),
        (fixture("pytest-xdist.txt"), {"target": "< 1ms"}, "-n 0"),
        (fixture("pytest-xdist.txt"), {"name": "time"}, "-n 0"),
        ("1 passed in 0.1s", {"goal": "Make work() faster"}, "switched off"),
        ("1 skipped in 0.1s", {"command": "pytest benchmarks/"}, "switched off"),
        ("1 failed in 0.1s", {"command": "pytest --benchmark-only"}, "no result of one"),
        ("PASS\nok  \texample.com/shop\t0.1s\n", {"command": "go test -bench Typo ./..."}, "no result of one"),
        (fixture("go-test.txt"), {"command": "go test -v -bench=. ./..."}, "no result of one"),
        ("test result: ok. 0 passed; 0 failed; 2 ignored; 0 measured", {"command": "cargo bench"}, "no result of one"),
        ("", {"command": "hyperfine --style none --export-json out.json ./app"}, "set `file`"),
        (
            "JSON report written to /src/shop/.vitest/json/output.json",
            {"command": "npx vitest bench --reporter=json"},
            r"such as \.vitest/json/output\.json",
        ),
    ],
)
def test_benchmarks_that_gave_no_figure_are_not_replaced_by_another_metric(text, options, message):
    with pytest.raises(NoMetric, match=message):
        chosen(text, **options)


def test_tests_are_counted_where_that_is_meant():
    assert chosen(fixture("pytest-xdist.txt"), name="passed").format == "pytest"
    assert chosen(fixture("pytest-xdist.txt"), target="all pass").format == "pytest"
    assert chosen("1 failed in 0.1s", goal="Fix the fast path").format == "pytest"
    assert chosen("1 passed in 0.1s", goal="Simplify the parser").format == "pytest"


def load_test(iterations, requests, checks=0, thrown=0):
    metrics = {"http_req_duration": {"med": 8}, "iterations": {"count": iterations, "rate": 1}}
    metrics |= {"http_reqs": {"count": requests, "rate": 1}, "checks": {"passes": checks, "fails": 0}}
    log = fixture("k6-console.txt").partition("\n")[0] * thrown
    output = Output(b"", log.encode(), {"summary.json": json.dumps({"metrics": metrics}).encode()})
    return extract(MetricChoice(format="k6", name="time", unit="seconds", rows=["http_req_duration"]), output)


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ((8, 16, 8), (8, 16, 8, 1), "threw in 1 of 8"),
        ((8, 16, 8), (8, 8, 8), "8 requests in 8 iterations, against 16"),
        ((8, 17), (8, 9), "less work"),
        ((8, 16, 8), (8, 16, 0), "0 checks"),
        ((100, 1000), (140, 1260), "less work"),
        ((1000, 2003), (1800, 2702), "less work"),
        ((8, 16), (0, 3), "no iteration finished"),
        ((1000, 2003, 1001), (1800, 3601, 1800), None),
        ((8, 14), (8, 11), None),
        ((1000, 1000, 0, 30), (1000, 1000, 0, 35), None),
    ],
)
def test_a_load_test_that_does_less_in_each_iteration_has_no_gain(before, after, message):
    sentence = why_not_comparable(load_test(*before), load_test(*after))
    assert sentence is None if message is None else message in sentence


@pytest.mark.parametrize(
    ("regex", "text"),
    [
        (r".*score (\d+)", "score x " * 125_000),
        (r"(?:a|aa)+(\d)$", "a" * 99 + "1!"),
        (r"(\w+) +x\d", "a" * 10**6 + " x"),
    ],
    ids=["quadratic", "exponential", "one word"],
)
def test_a_regex_that_would_run_for_hours_ends_in_time(regex, text, monkeypatch):
    monkeypatch.setattr(regex_and_path, "REGEX_TIME", 0.1)
    began = time.process_time()
    with pytest.raises(NoMetric) as raised:
        chosen(text, regex=regex)
    assert repr(regex) in str(raised.value)
    assert without_metric(MetricChoice(format="regex", name="value", regex=regex), text.encode()) == text.encode()
    assert time.process_time() - began < 10
