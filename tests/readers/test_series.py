"""What a series asks of the readers: choose once, extract from each run, and notice lost ground."""

import json
import random

import pytest
from tests.helpers.reports import chosen, fixture, run

from referee.configs.schema import Metric
from referee.core.readers import (
    Crashed,
    MetricChoice,
    NoMetric,
    Output,
    choose,
    extract,
    secondary_values,
    why_not_comparable,
    without_metric,
)

COVER = "Percentage | Module\n    57.14% | Total\n"
TRAINING = "\rstep 1 | loss: 3.1\rstep 2 | loss: 2.9\n---\nval_bpb:          0.9979\npeak_vram_mb:     45060.2\n"


@pytest.mark.parametrize(
    ("text", "options", "name", "value", "better"),
    [
        ("METRIC total_µs=12\n", {}, "total_µs", 12, None),
        ("50%\rMETRIC a=1.5e3\rMETRIC b=2", {"name": "a", "better": "lower"}, "a", 1500, "lower"),
        ("METRIC took=12ms", {}, "took", 0.012, None),
        ("METRIC n=3\n2 passed in 0.1s", {}, "passed", 2, "higher"),
        ("METRIC passed=3\n2 passed in 0.1s", {"name": "passed"}, "passed", 3, None),
        (TRAINING, {"name": "val_bpb"}, "val_bpb", 0.9979, None),
        ("Final speedup value = 1.5", {"name": "speedup"}, "Final_speedup_value", 1.5, None),
        ("loss=0.3 acc=0.9", {"name": "ACC"}, "acc", 0.9, None),
        ("loss: 0.3 s: 4", {"name": "loss"}, "loss", 0.3, None),
        ("size: 1,234 KiB", {"target": "size < 1MB"}, "size", 1234 * 1024, None),
        ("delta: −2", {"name": "delta"}, "delta", -2, None),
        ('{"score": 0.5, "n": 3}', {"name": "score"}, "score", 0.5, None),
        ("Score: 11/15", {"target": "13/15"}, "Score", 11, None),
        ("rule 1: ok\nrule 2: no\nScore: 11/15 (73%)", {"target": "13/15"}, "Score", 11, None),
        ("You got 11 out of 15.", {"target": "13/15"}, "value", 11, None),
        ("Total | 87.5%", {"target": "90"}, "value", 87.5, None),
        ("1234\n", {"better": "lower"}, "value", 1234, "lower"),
        ("1234\n", {"name": "size"}, "size", 1234, None),
        ("elapsed 1.5 s\n", {"name": "elapsed"}, "elapsed", 1.5, None),
        ("v1.2.3 ran in 40 ms", {"regex": r"in (\d+ ms)"}, "value", 0.04, None),
        ('{"a": {"b": [4, 5]}}', {"path": "sum(a.b)"}, "value", 9, None),
        ("1 passed, 1 error in 0.1s", {"target": "all pass"}, "failures", 1, "lower"),
        ("1 passed, 1 error in 0.1s", {"target": "0 failed"}, "failures", 1, "lower"),
        ("== 2 failed, 3 subtests passed in 61.0s (0:01:01) ==", {"target": "0"}, "failures", 2, "lower"),
        ("1 doctest, 4 tests, 1 failure, 1 invalid\n" + COVER, {"target": "0 failures"}, "failures", 2, "lower"),
        ("4 tests, 1 failure, 1 excluded", {"target": "3/3"}, "passed", 2, "higher"),
        ("|     71.43% | Total       |", {"target": "90"}, "percent", 71.43, "higher"),
        ("TOTAL  8  3  62%\n1 failed in 0.1s", {"target": "90"}, "percent", 62, "higher"),
        ("TOTAL  8  3  62%\n1 failed in 0.1s", {"target": "all pass"}, "failures", 1, "lower"),
        ("62\n", {"format": "coverage"}, "percent", 62, "higher"),
        (fixture("eslint.json"), {"target": "0"}, "errors", 2, "lower"),
        (fixture("wrk.txt"), {"target": "p99 < 10ms"}, "p99", 340e-6, "lower"),
        (fixture("wrk.txt"), {"target": "< 10ms"}, "time", 34e-6, "lower"),
        (fixture("gnu-time.txt"), {"format": "gnu-time", "name": "wall_time"}, "time", 0.1, "lower"),
    ],
)
def test_the_choice(text, options, name, value, better):
    choice = chosen(text, **options)
    assert (choice.name, choice.better) == (name, better)
    assert run(MetricChoice.model_validate_json(choice.model_dump_json()), text).values == {"": pytest.approx(value)}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("42", {}),
        ("checksum: 42", {}),
        ("", {"target": "< 1s"}),
        ("sorted 10 of 20 lists", {"target": "< 1s"}),
        ("3 passed in 0.1s", {"target": "< 1s"}),
        ("METRIC a=1", {"target": "wall_time < 1s"}),
    ],
)
def test_otherwise_it_is_measured_from_outside(text, options):
    assert chosen(text, **options) is None


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("METRIC a=1\nMETRIC b=2", {}, "'a', 'b'"),
        ("METRIC a=1_000", {}, "not a number"),
        ("count: 3", {"name": "size"}, "found 'count'"),
        ("loss: 1,5", {"name": "loss"}, "no 'loss'"),
        ("size: 1 234", {"name": "size"}, "no 'size'"),
        ("took: 1:30", {"name": "took"}, "no 'took'"),
        ("train loss: 1\ntest loss: 2", {"name": "loss"}, "ambiguous"),
        ("Score: 11/20", {"target": "13/15"}, "out of 20"),
        (fixture("pytest.txt").rpartition("1 failed")[0], {"target": "all pass"}, "no test summary"),
        (fixture("hyperfine.json")[:200], {"name": "median"}, "cut off"),
        ("OK", {"target": "all pass"}, "no test summary"),
        ("3 deselected in 0.1s", {"target": "all pass"}, "no test ran"),
        ("1 of 2 and 3", {"target": "90%"}, "no value that fits"),
        ('{"a": true}', {"path": "a"}, "not one number"),
        ('{"a": 1}', {"path": "b"}, "keys 'a'"),
        ("running 1 test\n" + fixture("cargo-test.txt"), {}, "ended before its summary"),
    ],
)
def test_a_baseline_with_no_clear_value_is_refused(text, options, message):
    with pytest.raises(NoMetric, match=message):
        chosen(text, **options)


@pytest.mark.parametrize(
    ("name", "is_time", "scale"),
    [
        ("total_ms", True, (0.001, "seconds")),
        ("totalMs", True, (0.001, "seconds")),
        ("elapsed", True, None),
        ("rows_per_sec", True, (1, "per second")),
        ("MB/s", True, (1e6, "per second")),
        ("ns_per_op", True, (1e-9, "seconds")),
        ("peak_vram_mb", False, (1e6, "bytes")),
        ("error_min", False, None),
        ("runtime_errors", False, None),
        ("val_bpb", False, None),
    ],
)
def test_what_a_name_says(name, is_time, scale):
    choice = chosen(f"METRIC {name}=12")
    assert (choice.is_time, choice.scale, choice.unit) == (is_time, scale, None)


@pytest.mark.parametrize(
    ("baseline", "candidate", "options"),
    [
        ("METRIC t=5", "METRIC t=1\nMETRIC t=5", {}),
        ("METRIC t=5", "METRIC t=5\nMETRIC t=1", {}),
        ("score: 5", "Score: 9\nscore: 5", {"name": "score"}),
        ("5", "9\n5", {"better": "higher"}),
        ("got 5", "got 9\ngot 5", {"regex": r"got (\d)"}),
        ('{"a": 5}', '{"a": 9}\n{"a": 5}', {"path": "a"}),
        ("METRIC t=5", "9 passed in 0.1s", {}),
        ("METRIC t=5ms", "METRIC t=1", {}),
        (fixture("wrk.txt"), fixture("wrk.txt") * 2, {}),
        (fixture("libtest.txt"), fixture("libtest.txt") * 2, {}),
        (fixture("timeit.txt"), fixture("timeit.txt") * 2, {}),
    ],
)
def test_a_second_or_other_metric_line_is_no_metric(baseline, candidate, options):
    choice = chosen(baseline, **options)
    with pytest.raises(NoMetric):
        run(choice, candidate)


def test_the_stream_of_a_lone_number_is_frozen():
    choice = choose(Metric(command="x", better="lower"), Output(b"done", b"5"))
    assert extract(choice, Output(b"1", b"5")).values == {"": 5}


@pytest.mark.parametrize(
    "text",
    [
        "METRIC elapsed=0",
        "METRIC elapsed=-1",
        "METRIC elapsed=NaN",
        "METRIC elapsed=1e999",
        "METRIC elapsed=1\ntimeout: true",
        'METRIC elapsed=1\n{"timeout": true}',
        "",
    ],
)
def test_an_errored_benchmark_is_never_a_score(text):
    with pytest.raises(NoMetric):
        run(chosen("METRIC elapsed=2"), text)


@pytest.mark.parametrize(
    ("text", "good", "bad"),
    [
        ("1 failed in 0.1s", [1], [2, 3, 4, 5, 137, -9]),
        (fixture("coverage.txt"), [1, 2], [3]),
        ("coverage: platform linux\n" + fixture("coverage.txt"), [1], [2]),
        (fixture("eslint.json"), [1], [2]),
        ("4 tests, 0 failures\n" + COVER, [2, 3], [1]),
        (fixture("cargo-test.txt"), [101], [1]),
        ("test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured", [], [101]),
        (fixture("junit.xml"), [1], [2]),
        (fixture("k6.json"), [99], [107]),
        (fixture("wrk.txt"), [], [1]),
        ("METRIC a=1", [], [1]),
    ],
)
def test_exit_statuses(text, good, bad):
    choice = chosen(text)
    for status in good:
        assert chosen(text, status) == choice
        assert run(choice, text, status) == run(choice, text)
    for status in bad:
        with pytest.raises(Crashed, match=str(status)):
            run(choice, text, status)
    with pytest.raises(Crashed):
        run(choice, "Traceback", 1)


PYTEST = "2 failed, 5 passed in 0.1s"


@pytest.mark.parametrize(
    ("baseline", "candidate", "message"),
    [
        (PYTEST, "5 passed in 0.1s", "fewer tests ran: 5, against 7"),
        (PYTEST, "5 passed, 2 skipped in 0.1s", "fewer tests"),
        (PYTEST, "5 passed, 2 deselected in 0.1s", "fewer tests"),
        (PYTEST, "5 passed, 2 xfailed in 0.1s", "fewer tests"),
        (PYTEST, "1 error in 0.1s", "fewer tests"),
        (PYTEST, "7 passed, 2 skipped in 0.1s", "more tests were skipped"),
        (PYTEST, PYTEST + "\n7 passed in 0.1s", "more test summaries"),
        (PYTEST, "8 passed in 0.1s", None),
        (fixture("pytest.txt"), "3 passed, 1 skipped in 0.1s", None),
        ("4 tests, 1 failure", "3 tests, 0 failures (1 excluded)", "fewer tests"),
        ("4 tests, 1 failure", "Result: 4 passed", None),
        ("TOTAL 8 4 50%\n2 passed in 0.1s", "TOTAL 8 0 100%\n1 failed, 2 passed in 0.1s", "more tests fail"),
        (fixture("eslint.json"), fixture("eslint-unparsed.json"), "do not parse"),
        (fixture("eslint.json"), fixture("eslint-suppressed.json"), "suppressed"),
        (fixture("eslint.json"), json.dumps(json.loads(fixture("eslint.json"))[1:]), "fewer files"),
        (json.dumps(json.loads(fixture("eslint.json"))[:1]), "[]", None),
        ("METRIC score=11/15", "METRIC score=14/20", "denominator"),
        ("METRIC score=11/15", "METRIC score=14", "no longer out of 15"),
        (fixture("wrk.txt"), fixture("wrk-errors.txt"), "27391 HTTP errors"),
        (fixture("wrk.txt"), fixture("wrk2.txt"), "7 socket errors"),
        (fixture("wrk-errors.txt"), fixture("wrk.txt"), None),
        (fixture("k6.json"), fixture("k6.json").replace('"passes": 10', '"passes": 14'), None),
        (fixture("k6.json"), fixture("k6.json").replace('"passes": 10', '"passes": 150'), "150 HTTP errors"),
        (fixture("gnu-time.txt"), fixture("gnu-time.txt").replace("status: 0", "status: 1"), "exit status"),
        ("BenchmarkA 9 50 ns/op", "BenchmarkA 9 50 ns/op\nBenchmarkA 9 1 ns/op", "different number of times"),
    ],
)
def test_lost_ground(baseline, candidate, message):
    choice = chosen(baseline)
    sentence = why_not_comparable(run(choice, baseline), run(choice, candidate))
    assert sentence is None if message is None else message in sentence


def test_rows_are_workloads_and_none_may_go_missing():
    text = "BenchmarkA-2 9 50 ns/op 8 B/op\nBenchmarkB-2 9 70 ns/op 16 B/op\nMETRIC size=3\n"
    choice = chosen(text)
    found = run(choice, text)
    assert found.values == {"BenchmarkA-2": 50e-9, "BenchmarkB-2": 70e-9}
    assert found.secondary["allocated_bytes"] == {"BenchmarkA-2": 8, "BenchmarkB-2": 16}
    assert found.secondary["size"] == {"": 3}
    assert run(chosen(text, benchmark="BenchmarkA"), text).secondary["allocated_bytes"] == {"BenchmarkA-2": 8}
    with pytest.raises(NoMetric, match=r"no benchmark 'BenchmarkB-2'; found 'BenchmarkA-2'"):
        run(choice, text.splitlines()[0])


def test_a_custom_go_unit_has_a_direction_only_if_it_is_declared():
    assert chosen(fixture("go.txt"), benchmark="BenchmarkPooled", name="hits/op").better == "higher"
    assert chosen(fixture("go.txt"), benchmark="BenchmarkGreedy", name="probes/op").better is None


def test_result_files_are_what_is_read():
    def estimates(median):
        return json.dumps({key: {"point_estimate": median} for key in ("mean", "median", "std_dev")}).encode()

    files = {f"target/criterion/{name}/estimates.json": estimates(n) for name, n in (("a/new", 1), ("a/base", 9))}
    output = Output(b"METRIC n=1", files=files | {"target/criterion/g/b/new/estimates.json": estimates(2)})
    choice = choose(Metric(command="x", file="target/**/estimates.json"), output)
    assert extract(choice, output).values == {"a": 1e-9, "g/b": 2e-9}
    assert extract(choice, output).secondary["n"] == {"": 1}
    with pytest.raises(NoMetric, match="no result file"):
        extract(choice, Output(estimates(1)))

    suites = Output(b"", files=dict.fromkeys("ab", fixture("junit.xml").encode()))
    assert extract(choose(Metric(command="x", target="all pass"), suites), suites).values == {"": 4}


def test_secondary_values_leave_out_what_is_ambiguous():
    output = Output(b"METRIC a=1\nMETRIC a=2\na: 3\nheap: 2 KiB\nb: nan\nshop.py:12", b"METRIC c=4")
    assert secondary_values(output) == {"heap": {"": 2048}, "c": {"": 4}}


@pytest.mark.parametrize(
    ("text", "options", "left"),
    [
        ("a\r\n\x1b[1mMETRIC t=1\x1b[0m\r\nb", {}, "a\r\nb"),
        ("checksum: 7\ntime: 3 ms\n", {"name": "time"}, "checksum: 7\n"),
        ("sorted\n12\n", {"better": "lower"}, "sorted\n"),
        ("sum 7\ntook 3\n", {"regex": r"took (\d)"}, "sum 7\n"),
        ('{"t": 3, "sum": 7}', {"path": "t"}, '{"t": null, "sum": 7}'),
        ("sum 7\n" + fixture("timeit.txt"), {}, "sum 7\n"),
        ("sum 7\n" + fixture("libtest.txt"), {}, "sum 7\n"),
        ("sum 7\n" + fixture("criterion.txt"), {}, "sum 7\ntotals/with a very long name  \n"),
        ("sum 7\n" + fixture("hyperfine-console.txt") + fixture("hyperfine.json"), {"benchmark": "nap"}, "sum 7\n"),
        (fixture("pytest.txt"), {}, ""),
    ],
)
def test_behaviour_is_the_output_less_the_metric(text, options, left):
    assert without_metric(chosen(text, **options), text.encode()) == left.encode()


def test_behaviour_keeps_binary_output_exactly():
    data = random.Random(1).randbytes(200_000) + b"\n"
    assert without_metric(None, data + b"METRIC t=1\n" + data) == data + data
    assert without_metric(chosen("zeta: 1", name="zeta"), data + b"zeta: 1\n") == data


def test_printed_numbers_read_back():
    generator = random.Random(2)
    for _ in range(200):
        value = generator.uniform(-1, 1) * 10 ** generator.randint(-9, 12)
        printed = format(value, generator.choice(["", "e", ",.3f", "+.2f", "g"]))
        text = generator.choice(["METRIC x={}", "x: {}", "a=1, x = {}.", "{}"]).format(printed)
        assert run(chosen(text, name="x"), text).values[""] == float(printed.replace(",", ""))
