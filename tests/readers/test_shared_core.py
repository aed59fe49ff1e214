"""What stands in for a time on a shared core, and METRIC lines as rows."""

import pytest
from tests.helpers.reports import FIXTURES

from referee.configs.schema import Metric
from referee.core.readers import NoMetric, Output, choose, extract


def reading(text, **options):
    output = Output((FIXTURES / text).read_bytes() if text.endswith((".txt", ".json")) else text.encode())
    choice = choose(Metric(command="x", **options), output)
    return choice, extract(choice, output)


@pytest.mark.parametrize(
    ("file", "row", "mean", "iterations"),
    [
        ("go.txt", "BenchmarkTotal-4", 11200e-9 / 3, 300_000),
        ("catch2.txt", "a basket with far more than the usual number of items 100", 30.5e-6, 300),
        ("criterion.txt", "parse", 1.01e-6, None),
        ("benchmarkdotnet.json", "Sort", 510e-9, None),
    ],
)
def test_a_row_gives_its_mean_and_its_iterations(file, row, mean, iterations):
    choice, found = reading(file, benchmark=row)
    assert found.secondary[choice.mean] == {choice.rows[0]: pytest.approx(mean)}
    assert found.secondary.get("iterations", {}).get(choice.rows[0]) == iterations


@pytest.mark.parametrize(
    ("text", "options", "mean", "cpu"),
    [
        ("google-benchmark.json", {}, "mean", "cpu_time"),
        ("hyperfine.json", {"benchmark": "nap"}, "mean", "cpu_time"),
        ("hyperfine.json", {"benchmark": "nap", "name": "max"}, None, None),
        ("pytest-benchmark.txt", {"benchmark": "test_only_a"}, "mean", None),
        ("benchmarkjs.txt", {"benchmark": "2 x 2"}, "throughput", None),
        ("jmh.json", {"benchmark": "total items=100"}, "mean", None),
        ("libtest.txt", {}, None, None),
        ("timeit.txt", {}, "mean", None),
        ("10 loops, best of 5: 2 msec per loop", {}, None, None),
        ("10 loops, best of 1: 2 msec per loop", {}, "mean", None),
        ("METRIC total_ms=3", {}, "total_ms", None),
        ("METRIC median_ms=3", {}, None, None),
        ("METRIC p50_ms=3\nMETRIC p99_ms=4", {}, None, None),
        ("METRIC score=3", {}, None, None),
    ],
)
def test_only_an_average_in_the_same_unit_stands_in(text, options, mean, cpu):
    choice, _ = reading(text, **options)
    assert (choice.mean, choice.cpu) == (mean, cpu)


LINES = "METRIC parse_ms=12\nMETRIC lex_s=0.5\nMETRIC format=30 us\n"


@pytest.mark.parametrize("options", [{}, {"name": "time"}, {"target": "< 1s"}])
def test_metric_lines_that_are_all_durations_are_rows(options):
    choice, found = reading(LINES, **options)
    assert (choice.name, choice.unit, choice.better, choice.is_own_timer) == ("time", "seconds", "lower", True)
    assert found.values == {"parse_ms": 0.012, "lex_s": 0.5, "format": 30e-6}


def test_a_name_still_picks_one_line():
    assert reading(LINES, name="parse_ms")[1].values == {"": 12}
    assert reading(LINES + "time: 7 s\n", name="time")[1].values == {"": 7}


def test_durations_among_other_values_are_rows_only_on_request():
    with pytest.raises(NoMetric, match="several values"):
        reading(LINES + "METRIC size=3")
    _, found = reading(LINES + "METRIC size=3", format="metric-rows")
    assert (len(found.values), found.secondary["size"]) == (3, {"": 3})


@pytest.mark.parametrize(
    "text", [LINES.replace("lex_s", "other_s"), LINES + "METRIC lex_s=0.1", LINES.replace("0.5", "0")]
)
def test_a_row_that_is_missing_repeated_or_zero_is_no_result(text):
    with pytest.raises(NoMetric, match="lex_s"):
        extract(reading(LINES)[0], Output(text.encode()))
