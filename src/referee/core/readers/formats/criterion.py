"""Criterion: its text, its `estimates.json`, and the messages of `cargo criterion --message-format=json`."""

import re
from collections.abc import Iterator

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, duration, rate, stray

OWN_LINES = (
    r".*time: ++\[|\s*+(?:thrpt:|change:|Performance has |No change in |Change within |\d++ \([\d.]++%\) |$)"
    r"|Found \d++ outliers|Benchmarking |test |running \d++ test"
)
# The figures of a `change:` block are percentages, which this does not match.
_INTERVAL = re.compile(r"(time|thrpt): ++\[[\d.]++ ++[\w/]++ ++([\d.]++) ++([\w/]++) ++[\d.]++ ++[\w/]++ *+\]")
_STARTED = re.compile(r"Benchmarking (.{1,200}?): Warming up")
_PREFIXES = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}


def read(source: DecodedOutput) -> Reading | None:
    rows = list(_from_messages(source)) or list(_from_estimates(source)) or _from_text(source.text)
    return Reading(rows) if rows else None


def _from_text(text: str) -> list[ReportRow]:
    rows: list[ReportRow] = []
    started, end = _STARTED.findall(text), 0
    for match in _INTERVAL.finditer(text):
        kind, figure, unit = match.groups()
        if kind == "time":
            # A long name is on the line before.
            name = text[end : match.start()].rstrip().rpartition("\n")[2].strip()
            if not name:
                rows.append(stray(match[0]))
                continue
            # The estimate is the mean, or the slope of time on iterations, which is a weighted one.
            rows.append(ReportRow(name, dict.fromkeys(("time", "mean"), duration(figure, unit))))
        elif rows:
            factor = next((factor for prefix, factor in _PREFIXES.items() if unit.startswith(prefix)), 1)
            rows[-1].values["throughput"] = rate(figure, factor)
        end = match.end()
    if len(started) == len(rows):  # then the order gives the names, whatever was printed beside them
        for row, name in zip(rows, started, strict=True):
            row.name = row.name if row.name in started else name
    if "panicked at" in text:
        finished = {row.name for row in rows}
        rows += [ReportRow(name, problem="it panicked") for name in started if name not in finished]
    return rows


def _from_estimates(source: DecodedOutput) -> Iterator[ReportRow]:
    has_new = any("/new/" in path for path in source.parts)
    for path, document in source.documents:
        found = {key.lower().replace("_", ""): v for key, v in document.items()} if isinstance(document, dict) else {}
        # `change/estimates.json` has no spread, and holds fractions; `base/` and saved baselines are earlier runs.
        if not isinstance(found.get("stddev"), dict) or "point_estimate" not in found["stddev"]:
            continue
        if has_new and "/new/" not in path:
            continue
        name = path.rpartition("criterion/")[2].rsplit("/", 2)[0] if path.count("/") > 1 else ""
        keys = {"time": "median", "median": "median", "mean": "mean"}
        yield ReportRow(name, {ours: duration(found[key]["point_estimate"], "ns") for ours, key in keys.items()})


def _from_messages(source: DecodedOutput) -> Iterator[ReportRow]:
    for message in source.objects("reason"):
        if message["reason"] == "benchmark-complete":
            keys = {"time": "median", "median": "median", "mean": "mean"}
            found = {ours: message[key] for ours, key in keys.items() if message.get(key)}
            values = {
                name: duration(one["estimate"], one.get("unit") or message["unit"]) for name, one in found.items()
            }
            yield ReportRow(str(message["id"]), values)
