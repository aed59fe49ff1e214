"""Targets, constraints and gains as people type them."""

import contextlib
import random

import pytest

from referee.configs.conditions import parse_constraint, parse_gain, parse_target


@pytest.mark.parametrize(
    ("meaning", "spellings"),
    [
        ((None, None, 90, None), ["90", " 90.0 ", "+90"]),
        ((None, ">=", 90, "percent"), ["≥ 90 %", ">=90%", "=> 90 percent", "At least 90%", "90%+", "90% or more"]),
        ((None, "<", 1e-5, "seconds"), ["<10µs", "< 10 us", "under 0.01 ms", "less than 10µs"]),
        ((None, "<=", 5, None), ["≤5", "at most 5", "no more than 5", "5 or less", "5 or fewer"]),
        ((None, ">", 5000, "per second"), ["> 5000 req/s", "more than 5,000/s", "> 5k/s", "over 5k req/s"]),
        (("p99", "<", 0.01, "seconds"), ["p99 < 10ms", "p99<10 ms", "p99 below 10ms"]),
        (("loss", "<", -0.5, None), ["loss < −0.5", "loss < -.5"]),
        (("all pass", "<=", 0, None), ["all pass", "All tests passing", "ALL  GREEN"]),
        (("failures", None, 0, None), ["0 failures", "no failures", "Zero Failures"]),
        (("coverage", None, 90, "percent"), ["90% coverage"]),
        (("coverage", ">=", 90, "percent"), ["coverage ≥ 90 %", "at least 90% coverage"]),
    ],
)
def test_targets(meaning, spellings):
    read = {text: parse_target(text) for text in spellings}
    assert {text: (t.name, t.op, t.value, t.unit) for text, t in read.items()} == dict.fromkeys(spellings, meaning)


@pytest.mark.parametrize("text", ["13/15", "13 / 15", "13 out of 15", ">= 13/15", "score >= 13 of 15"])
def test_scores(text):
    assert (parse_target(text).value, parse_target(text).out_of) == (13, 15)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("peak_memory <= 64 MiB", ("peak_memory", "<=", 2**26, False)),
        ("peak_memory <= 512M", ("peak_memory", "<=", 512e6, False)),
        ("cpu_time <= 2m", ("cpu_time", "<=", 120, False)),
        ("allocated_bytes≤1x", ("allocated_bytes", "<=", 1, True)),
        ("cpu_time at most 1.1 ×", ("cpu_time", "<=", 1.1, True)),
        ("errors = 0", ("errors", "==", 0, False)),
    ],
)
def test_constraints(text, meaning):
    found = parse_constraint(text)
    assert (found.name, found.op, found.value, found.relative) == meaning


@pytest.mark.parametrize(
    ("text", "lower", "higher"), [("5%", 0.05, 0.05), ("5 %", 0.05, 0.05), ("5x", 0.8, 4), ("3ms", 0.003, 0.003)]
)
def test_gains(text, lower, higher):
    assert (parse_gain(text).fraction("lower"), parse_gain(text).fraction("higher")) == (lower, higher)


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_target, "fast", "A target looks like"),
        (parse_target, "", "A target looks like"),
        (parse_target, "2x", "min_gain"),
        (parse_target, "20% faster", "min_gain"),
        (parse_target, "16/15", "more than the full score"),
        (parse_target, "< 1,5 ms", "decimals with a point"),
        (parse_target, "p99 != 10ms", "comparison"),
        (parse_target, "5 < x < 10", "comparison|looks like"),
        (parse_constraint, "64MB", "needs a name"),
        (parse_constraint, "errors != 0", "comparison"),
        (parse_constraint, "cpu_time == 1x", "relative limit"),
        (parse_gain, "0.5x", "1x or more"),
        (parse_gain, "-5%", "negative"),
    ],
)
def test_refusals_name_the_fix(parse, text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)


@pytest.mark.parametrize("parse", [parse_target, parse_constraint, parse_gain])
def test_any_text_is_refused_or_reads_the_same_from_its_stored_form(parse):
    rng = random.Random(4)
    pieces = ["p99", " ", " ", "<", "≥", "=", "1", "1", "0", ".5", ",", "ms", "%", "×", "/", "no ", "+", "−", "´", "e9"]
    read = []
    for _ in range(8000):
        with contextlib.suppress(ValueError):
            read.append(parse("".join(rng.choices(pieces, k=rng.randint(1, 5)))))
    assert len(read) > 50
    assert [parse(each.text) for each in read] == read
