"""Google Benchmark's table, turned into the entries that its JSON would have."""

import re
from collections.abc import Iterator
from typing import Any

from referee.core.readers.reading import scaled, ungrouped

_HEADER = re.compile(r"Benchmark ++Time ++CPU ++Iterations(.*+)")
_NUMBER = r"\d++(?:[.,]\d++)?+(?:e[-+]?\d++)?+"
_TIMES = re.compile(rf" ({_NUMBER}) ([num]?s) ++({_NUMBER}) \2 ++(\d++)(?!\S)")
_TIME = re.compile(rf" {_NUMBER} [num]?s  ++\d")
_STOPPED = re.compile(r" (ERROR OCCURRED|SKIPPED): '(.*)'")
_COUNTER = re.compile(rf"(-?{_NUMBER})([kKMGTmunp]?)(i?)(?:/s|s)?")
_POWERS = {"": 0, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "m": -1, "u": -2, "n": -3, "p": -4}


def entries(text: str) -> list[dict[str, Any]]:
    header = _HEADER.search(text)
    found = list(_lines(text[header.start() :])) if header else []
    # A benchmark's own name can end in `_mean`; one that was repeated also has a `_stddev`.
    names = {entry["name"] for entry in found}
    for entry in found:
        base, _, kind = entry["name"].rpartition("_")
        repetitions = f"{base}_stddev" in names and f"{entry['name']}_stddev" not in names
        entry |= {"run_type": "aggregate", "run_name": base, "aggregate_name": kind} if repetitions else {}
    return found


def _lines(text: str) -> Iterator[dict[str, Any]]:
    columns: list[str] = []
    for line in text.split("\n"):
        if header := _HEADER.search(line):
            columns = header[1].replace("UserCounters...", "").split()
            continue
        if match := _TIMES.search(line):
            entry = _counters(line[match.end() :].split(), columns)
            entry |= {"real_time": ungrouped(match[1]), "cpu_time": ungrouped(match[3])}
            entry |= {"time_unit": match[2], "iterations": int(match[4])}
        elif match := _STOPPED.search(line):
            skipped = match[1] == "SKIPPED"
            entry = {"skipped": skipped, "error_occurred": not skipped}
            entry |= dict.fromkeys(("skip_message", "error_message"), match[2])
        elif match := _TIME.search(line):
            entry = {"error_occurred": True, "error_message": "other output broke up its line"}
        else:
            continue
        if not (name := line[: match.start()].strip()):
            entry = {"error_occurred": True, "error_message": "other output came between it and its figures"}
        yield entry | {"name": name or "(no name)", "run_type": "iteration"}


def _counters(words: list[str], columns: list[str]) -> dict[str, Any]:
    pairs = zip(columns, words, strict=False) if columns else (word.partition("=")[::2] for word in words)
    counters = {}
    for name, printed in pairs:
        if match := _COUNTER.fullmatch(printed):
            base = 1024 if match[3] or name == "bytes_per_second" else 1000  # before 1.8, with no `i` to say so
            counters[name] = scaled(ungrouped(match[1]), base ** _POWERS[match[2]])
    return counters
