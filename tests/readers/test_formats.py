"""Each tool's report through `referee read`."""

import gzip
import io
import json
import random

import pytest
from tests.helpers.reports import FIXTURES

from referee.cli.read import read
from referee.configs.errors import SetupError
from referee.configs.schema import Metric
from referee.core.readers import FORMATS, MAX_BYTES, NoMetric, Output, choose, extract, secondary_values, without_metric
from referee.core.readers.metric_choice import MetricChoice

ANSWERS = [
    ("benchmarkdotnet.json", "Total [Net9]", None, 60e-9),
    ("benchmarkdotnet.json", "Shop.Cart.Total Net8", "allocated_bytes", 32),
    ("benchmarkdotnet.json", "Sort", "mean", 510e-9),
    ("benchmarkjs.txt", "2 x 2", None, 164_056_599),
    ("cargo-test.txt", None, "passed", 2),
    ("cargo-test.txt", None, "failed", 1),
    ("catch2.txt", "a basket with far more than the usual number of items 100", None, 30.5e-6),
    ("coverage.json", None, None, 50),
    ("coverage.md", None, None, 50),
    ("coverage.txt", None, "coverage", 50),
    ("criterion.jsonl", None, None, 151e-9),
    ("criterion.txt", "parse", None, 1.01e-6),
    ("criterion.txt", "parse", "throughput", 2 * 2**20),
    ("criterion.txt", "totals/with a very long name", "throughput", 4000),
    ("eslint.json", None, None, 2),
    ("eslint.json", None, "warnings", 1),
    ("exunit-1.20.txt", None, "passed", 17),
    ("exunit-1.20.txt", None, "failures", 3),
    ("gnu-time.txt", None, None, 0.1),
    ("gnu-time.txt", None, "peak_memory", 1692 * 1024),
    ("go.txt", "BenchmarkTotal", None, 1200e-9),
    ("go.txt", "BenchmarkTotal-4", "B/op", 64),
    ("go.txt", "BenchmarkChatty-4", None, 25e-6),
    ("go.txt", "BenchmarkPooled-4", "hits/op", 7),
    ("go.txt", "BenchmarkParse-4 [example.com/shop/cart]", None, 2.5e-9),
    ("go.txt", "example.com/shop/till.BenchmarkParse-4", None, 7.5e-9),
    ("go.txt", "till/BenchmarkParse", None, 7.5e-9),
    ("google-benchmark.json", None, None, 0.002),
    ("hyperfine.json", "nap", None, 0.021895356),
    ("jmh.json", "shop.Cart.total:items=100", None, 500),
    ("jmh.json", "total(items=10)", "throughput", 5000),
    ("jmh.json", "total [items=10 avgt]", None, 200e-6),
    ("junit.xml", None, "passed", 1),
    ("junit.xml", None, "failures", 2),
    ("k6.json", None, None, 0.008),
    ("k6.json", None, "p(95)", 0.012),
    ("k6.json", None, "throughput", 20),
    ("k6.json", None, "errors", 10),
    ("libtest.txt", None, None, 2953.83e-9),
    ("libtest.txt", "copy", "throughput", 135455e6),
    ("pyperf.json", "sum", None, (5.69250000808097e-07 + 5.657400015479652e-07) / 2),
    ("pytest-benchmark.json", "b/test_speed_b.py::test_sort", None, 1.865800004452467e-06),
    ("pytest-benchmark.txt", "test_only_a", None, 1046.831e-6),
    ("pytest.txt", None, None, 2),
    ("pytest.txt", None, "failures", 2),
    ("timeit.txt", None, None, 597e-9),
    ("timeit.txt", None, "min", 557e-9),
    ("vitest.json", "reduce", None, 0.0002),
    ("wrk.txt", None, None, 27209.79),
    ("wrk.txt", None, "p99", 340e-6),
    ("wrk-errors.txt", None, "errors", 27391),
    ("wrk2.txt", None, "p99", 1.5),
    ("wrk2.txt", None, "p99.9", 63),
    ("wrk2.txt", None, "socket_errors", 7),
]
SAVED = [
    lambda text: text.encode(),
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: text.replace(" ", "\x1b[0m \x1b(B\x1b[32m").encode(),
    lambda text: gzip.compress(text.encode()),
    lambda text: f"\n> shop@1.0.0 bench\n[INFO] starting\n{text}\nDone.\n".encode(),
]


@pytest.mark.parametrize(("file", "benchmark_name", "name", "value"), ANSWERS)
def test_reads_the_value_however_it_was_saved(file, benchmark_name, name, value, tmp_path, capsys):
    for save in SAVED:
        (tmp_path / "report").write_bytes(save((FIXTURES / file).read_text(encoding="utf-8")))
        assert read(str(tmp_path / "report"), benchmark=benchmark_name, name=name, json=True) == 0
        assert json.loads(capsys.readouterr().out)["value"] == pytest.approx(value, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("file", "row", "name", "message"),
    [
        ("benchmarkdotnet.json", "Open", None, "Statistics are null"),
        ("benchmarkdotnet.json", "Total", None, r"ambiguous.*\[Net8\].*\[Net9\]"),
        ("benchmarkdotnet.json", "Sort", "allocated_bytes", "MemoryDiagnoser"),
        ("benchmarkjs.txt", "boom", None, "threw"),
        ("catch2.txt", "empty basket", None, "no items"),
        ("criterion.txt", None, None, "--benchmark with one of 'parse'"),
        ("go.txt", "BenchmarkOpen", None, "failed"),
        ("go.txt", "BenchmarkParse-4", None, "ambiguous.*shop/cart.*shop/till"),
        ("google-benchmark.json", "BM_Gpu", None, "skipped"),
        ("google-benchmark.json", "BM_Total_cv", None, "found 'BM_Total'"),
        ("hyperfine.json", None, None, "'broken' has no result"),
        ("jmh.json", "open", None, "nan"),
        ("jmh.json", "total items=100", "p99", "sample mode"),
        ("k6.json", None, "p99", "summaryTrendStats"),
        ("libtest.txt", "slow", None, "ignored"),
        ("pytest-benchmark.json", "test_sort", None, "ambiguous"),
        ("pytest-benchmark.txt", "test_sort", None, "several tests have this name"),
        ("pytest.txt", "test_half", None, "no benchmark"),
        ("vitest.json", "boom", None, "threw"),
        ("wrk.txt", None, "p95", "only with --latency"),
        ("absent.txt", None, None, "Cannot read"),
    ],
)
def test_what_has_no_result_is_refused(file, row, name, message):
    with pytest.raises(SetupError, match=message):
        read(str(FIXTURES / file), benchmark=row, name=name, json=True)


def test_the_table_shows_results_and_failures(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO((FIXTURES / "hyperfine.json").read_bytes())))
    assert read("-") == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["hyperfine", "nap", "time", "21.9", "ms", "lower"] in lines
    assert lines[-1][:3] == ["hyperfine", "broken", "none:"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "junit5"}, "The formats are hyperfine"),
        ({"format": "go"}, "not in the go format"),
        ({"format": "regex"}, "needs `regex`"),
        ({"regex": "("}, "not valid"),
        ({"path": "a[["}, "not valid JMESPath"),
        ({"path": "a", "regex": "a"}, "only one"),
    ],
)
def test_bad_options_name_the_cause(options, message):
    with pytest.raises(SetupError, match=message):
        read(str(FIXTURES / "wrk.txt"), **options)


def test_output_past_the_limit_is_refused_even_when_gzipped():
    metric = Metric(command="x", name="n")
    for data in (bytes(MAX_BYTES + 1), gzip.compress(bytes(1 << 20)) * 4096):
        with pytest.raises(NoMetric, match="32 MiB"):
            choose(metric, Output(data))
        assert secondary_values(Output(data)) == {}


def test_endless_named_values_are_refused():
    with pytest.raises(NoMetric, match="over 100,000 named values"):
        choose(Metric(command="x", name="n"), Output(b"a: 1\n" * 100_001))


def test_xml_entities_are_never_expanded():
    xml = b'<!DOCTYPE t [<!ENTITY a "aaaa">]>\n<testsuite><testcase name="&a;"/></testsuite>'
    with pytest.raises(NoMetric, match="undefined entity"):
        choose(Metric(command="x"), Output(xml))


def test_long_lines_take_linear_time():
    """A regex that is quadratic in any of these would run for minutes."""
    bait = b"".join(path.read_bytes() for path in sorted(FIXTURES.glob("*.txt")))
    for piece in (b" ", b"1", b"1,", b"a ", b"1 a, ", b"[", b"\x1b[", b"-", b"Benchmark 1 ", b"time: "):
        line = piece * (40_000 // len(piece))
        assert secondary_values(Output(b"METRIC n=1\n" + bait + line + b"\n"))["n"] == {"": 1}
        for format in set(FORMATS) - {"regex", "json"}:
            assert without_metric(MetricChoice(format=format, name="n"), line) in (line, b"")


def test_a_damaged_report_gives_a_number_or_a_message():
    generator, outcomes = random.Random(4), set()
    for path in sorted(FIXTURES.iterdir()):
        for _ in range(8):
            data, at = path.read_bytes(), generator.randrange(path.stat().st_size)
            patch = generator.choice([b"", b"null", b"[]", b"-", b".", b"\n", b'"', b"9" * 400, b"\xff"])
            output = Output(data[:at] + patch + data[at + generator.choice([0, 1, 4, 40, 9999]) :])
            secondary_values(output)
            try:
                if choice := choose(Metric(command="x"), output):
                    assert list(extract(choice, output).values) == choice.rows
                    outcomes.add("number")
            except NoMetric:
                outcomes.add("message")
    assert outcomes == {"number", "message"}
