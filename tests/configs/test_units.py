"""Durations, sizes and numbers as people type them."""

import contextlib
import math
import random
import re

import pytest

from referee.configs.units import decode, format_duration, format_value, parse_duration, parse_quantity, parse_size


@pytest.mark.parametrize(
    ("seconds", "spellings"),
    [
        (2700, ["45m", "45 min", "45 Minutes", "45\u00a0min", "0.75h", " 2700s ", "2,700 s", "45 mins.", "４５ｍ"]),
        (5400, ["1h30m", "1h 30m", "1 hour 30 minutes", "1 hour and 30 minutes", "1h, 30m", "1.5 hrs", "1:30:00"]),
        (1e-5, ["10µs", "10μs", "10 us", "0.01ms", "1e-5s", "10_000ns"]),
        (90061, ["1d1h1m1s"]),
    ],
)
def test_durations(seconds, spellings):
    assert {text: parse_duration(text) for text in spellings} == dict.fromkeys(spellings, seconds)


@pytest.mark.parametrize(
    ("size", "spellings"),
    [
        (64 * 2**20, ["64 MiB", "64mib", "65536KiB", "64Mi"]),
        (64e6, ["64MB", "64 mb", "0.064 GB", "64,000 kB", "64 megabytes", "64M"]),
        (4e9, ["4G", "4 gigabytes", "4g"]),
    ],
)
def test_sizes(size, spellings):
    assert {text: parse_size(text) for text in spellings} == dict.fromkeys(spellings, size)


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_duration, "45", "write 45s or 45m or 45h"),
        (parse_duration, "1,5h", "write decimals with a point"),
        (parse_duration, "1,5h 10m", "comma|not a number"),
        (parse_duration, "1:30", "1h30m or 1m30s"),
        (parse_duration, "1h30", "not a number|no unit"),
        (parse_duration, "64MB", "not a duration"),
        (parse_duration, "0s", "more than zero"),
        (parse_duration, "-5m", "more than zero"),
        (parse_duration, "1e999s", "finite"),
        (parse_duration, "1e308 weeks", "finite"),
        (parse_duration, "5 fortnights", "no unit that Referee knows"),
        (parse_duration, "1" * 10**6 + "s", "longer than 200"),
        (parse_size, "64", "write 64MB or 64GB"),
        (parse_size, "10s", "not a size"),
    ],
    ids=lambda value: str(getattr(value, "__name__", value))[:20],
)
def test_refusals_name_the_fix(parse, text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)


@pytest.mark.parametrize("text", ["soon", "5 fortnights", "90%"])
@pytest.mark.parametrize(
    ("parse", "examples"), [(parse_duration, ["90s", "45m", "1h30m"]), (parse_size, ["64MB", "512MiB", "4GB"])]
)
def test_a_refusal_offers_only_examples_of_its_own_kind(parse, examples, text):
    with pytest.raises(ValueError) as refusal:
        parse(text)
    offered = re.split(", | or ", str(refusal.value).partition("such as ")[2])
    assert offered == examples
    assert all(parse(example) > 0 for example in offered)


def test_what_is_printed_reads_back():
    rng = random.Random(1)
    for _ in range(1000):
        seconds = rng.randint(1, 10**6)
        assert parse_duration(format_duration(seconds)) == seconds
        value, unit = 10 ** rng.uniform(-9, 11), rng.choice(["seconds", "bytes", "percent", "per second"])
        quantity = parse_quantity(format_value(value, unit))
        assert (quantity.value, quantity.unit) == (pytest.approx(value, rel=0.006), unit)


def test_the_parts_of_a_duration_add_up_however_they_are_spelt():
    rng = random.Random(2)
    names = {3600: ["h", "hr", "Hours"], 60: ["m", "min", "minutes"], 1: ["s", "SEC", "seconds"]}
    for _ in range(1000):
        amounts = {factor: rng.randint(1, 99) for factor in sorted(rng.sample(list(names), rng.randint(1, 3)))[::-1]}
        parts = (f"{amount}{rng.choice(['', ' '])}{rng.choice(names[factor])}" for factor, amount in amounts.items())
        assert parse_duration(rng.choice(["", " ", ", "]).join(parts)) == sum(map(math.prod, amounts.items()))


def test_any_text_is_a_finite_number_or_a_value_error():
    rng = random.Random(3)
    pieces = [*"0159.,_-+e :%µ²٣x/", "ms", "h", "GiB", "308", "inf", "nan", "\0"]
    read = []
    for _ in range(10_000):
        with contextlib.suppress(ValueError):
            read.append(parse_quantity("".join(rng.choices(pieces, k=rng.randint(0, 6)))).value)
    assert len(read) > 300
    assert all(map(math.isfinite, read))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_as_editors_save_it(encoding, end):
    assert decode(f"target: 10µs{end}goal: café{end}".encode(encoding)) == "target: 10µs\ngoal: café\n"


@pytest.mark.parametrize(
    "text",
    ["", "7", "±", "🚀 5", "\x1b[1m3 µs\x1b[0m", "a\0b µ", "# coding: latin-1\nµ", "+AGE- ~{ab~}", "x" * 300_000 + "µ"],
    ids=lambda text: ascii(text[:10]),
)
def test_utf_8_is_never_taken_for_anything_else(text):
    assert decode(text.encode()) == text


def test_text_survives_binary_output_and_a_cut_character():
    assert decode(bytes(range(256)) + " 3 µs".encode()).endswith(" 3 µs")
    assert decode("3 µs, 4 µ".encode()[:-1]).startswith("3 µs, 4 ")
