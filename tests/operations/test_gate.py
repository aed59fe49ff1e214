"""`referee gate`: two rows of one report."""

import json
from pathlib import Path

import pytest

from referee.cli.read import gate
from referee.configs.errors import SetupError

FIXTURES = Path(__file__).parents[1] / "fixtures" / "readers"


@pytest.mark.parametrize(
    ("file", "base", "candidate", "options", "reason", "speedup"),
    [
        ("go.txt", "BenchmarkTotal", "BenchmarkPooled", {}, "gain", 3),
        ("go.txt", "BenchmarkTotal", "BenchmarkPooled", {"min_speedup": "3x"}, "gain", 3),
        ("go.txt", "BenchmarkTotal", "BenchmarkPooled", {"min_speedup": "3.01"}, "small_gain", 3),
        ("go.txt", "BenchmarkTotal", "BenchmarkPooled", {"min_speedup": "250%"}, "small_gain", 3),
        ("go.txt", "BenchmarkPooled", "BenchmarkTotal", {}, "worse", 1 / 3),
        ("go.txt", "BenchmarkTotal", "BenchmarkTotal", {}, "small_gain", 1),
        ("go.txt", "BenchmarkTotal", "BenchmarkGreedy", {}, "constraint", 4),
        ("go.txt", "BenchmarkTotal", "BenchmarkGreedy", {"max_extra_bytes": "64"}, "gain", 4),
        ("go.txt", "BenchmarkChatty", "BenchmarkPooled", {"max_extra_bytes": "unlimited"}, "gain", 62.5),
        ("benchmarkdotnet.json", "Total Net8", "Total Net9", {}, "gain", 1.5),
        ("jmh.json", "total items=100", "total items=10", {}, "gain", 10),
    ],
)
def test_the_verdict(file, base, candidate, options, reason, speedup, capsys):
    status = gate(str(FIXTURES / file), base, candidate, json=True, **options)
    verdict = json.loads(capsys.readouterr().out)
    assert (status, verdict["verdict"]) == ((0, "ACCEPT") if reason == "gain" else (1, "REJECT"))
    assert (verdict["reason"], verdict["speedup"]) == (reason, pytest.approx(speedup))


def test_it_says_when_allocations_were_not_judged(capsys):
    assert gate(str(FIXTURES / "hyperfine.json"), "nap", "doze") == 0
    assert capsys.readouterr().out.splitlines() == [
        "ACCEPT: a speed-up of 1.822x reaches 1.02x",
        "  nap: 21.9 ms, allocations not reported",
        "  doze: 12 ms, allocations not reported",
    ]


@pytest.mark.parametrize(
    ("file", "base", "candidate", "options", "message"),
    [
        ("hyperfine.json", "nap", "broken", {}, "runs failed"),
        ("hyperfine.json", "nap", "snooze", {}, "found 'nap', 'doze'"),
        ("hyperfine.json", "nap", "", {}, "name is empty"),
        ("hyperfine.json", "nap", "doze", {"max_extra_bytes": "0"}, "no allocations"),
        ("hyperfine.json", "nap", "doze", {"max_extra_bytes": "5ms"}, "not a size"),
        ("hyperfine.json", "nap", "doze", {"min_speedup": "fast"}, "--min-speedup"),
        ("hyperfine.json", "nap", "doze", {"min_speedup": "0"}, "not a speed-up"),
        ("benchmarkdotnet.json", "Sort", "Total Net9", {}, "'Sort' reports no allocations"),
        ("go.txt", "BenchmarkTotal", "BenchmarkPooled", {"name": "allocations"}, "not a duration or a rate"),
        ("pytest.txt", "a", "b", {}, "no benchmark 'a'"),
    ],
)
def test_what_cannot_be_judged_is_bad_input(file, base, candidate, options, message):
    with pytest.raises(SetupError, match=message):
        gate(str(FIXTURES / file), base, candidate, **options)
