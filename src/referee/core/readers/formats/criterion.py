"""Reads Criterion: its text, its `estimates.json`, and the messages of `cargo criterion --message-format=json`."""

import re
from collections.abc import Iterator

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, duration, orphan_row, rate

OWN_LINES = (
    r".*time: ++\[|\s*+(?:thrpt:|change:|Performance has |No change in |Change within |\d++ \([\d.]++%\) |$)"
    r"|Found \d++ outliers|Benchmarking |test |running \d++ test"
)
# The figures of a `change:` block are percentages, which this does not match.
_INTERVAL = re.compile(r"(time|thrpt): ++\[[\d.]++ ++[\w/]++ ++([\d.]++) ++([\w/]++) ++[\d.]++ ++[\w/]++ *+\]")
_STARTED = re.compile(r"Benchmarking (.{1,200}?): Warming up")
_PREFIXES = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_ESTIMATE_FOR_VALUE = {"time": "median", "median": "median", "mean": "mean"}


def read(output: DecodedOutput) -> Reading | None:
    rows = list(_from_messages(output)) or list(_from_estimates(output)) or _from_text(output.text)
    return Reading(rows) if rows else None


def _from_text(text: str) -> list[ReportRow]:
    rows: list[ReportRow] = []
    started = _STARTED.findall(text)
    end = 0
    for match in _INTERVAL.finditer(text):
        kind, figure, unit = match.groups()
        if kind == "time":
            # A long name is on the line before.
            name = text[end : match.start()].rstrip().rpartition("\n")[2].strip()
            if not name:
                rows.append(orphan_row(match[0]))
                continue
            # The estimate is the mean, or the slope of time on iterations, which is a weighted one.
            rows.append(ReportRow(name, dict.fromkeys(("time", "mean"), duration(figure, unit))))
        elif rows:
            factor = next((factor for prefix, factor in _PREFIXES.items() if unit.startswith(prefix)), 1)
            rows[-1].values["throughput"] = rate(figure, factor)
        end = match.end()
    if len(started) == len(rows):  # then the order gives the names, whatever was printed beside them
        for row, name in zip(rows, started, strict=True):
            if row.name not in started:
                row.name = name
    if "panicked at" in text:
        finished = {row.name for row in rows}
        rows += [ReportRow(name, problem="it panicked") for name in started if name not in finished]
    return rows


def _from_estimates(output: DecodedOutput) -> Iterator[ReportRow]:
    has_new = any("/new/" in path for path in output.parts)
    for path, document in output.json_documents:
        if not isinstance(document, dict):
            continue
        if has_new and "/new/" not in path:  # `base/` and saved baselines are earlier runs
            continue
        estimates = {key.lower().replace("_", ""): estimate for key, estimate in document.items()}
        # This rules out `change/estimates.json`, which holds fractions and has no standard deviation.
        if not isinstance(estimates.get("stddev"), dict) or "point_estimate" not in estimates["stddev"]:
            continue
        # The path is `.../criterion/NAME/new/estimates.json`.
        name = path.rpartition("criterion/")[2].rsplit("/", 2)[0] if path.count("/") > 1 else ""
        values = {ours: duration(estimates[key]["point_estimate"], "ns") for ours, key in _ESTIMATE_FOR_VALUE.items()}
        yield ReportRow(name, values)


def _from_messages(output: DecodedOutput) -> Iterator[ReportRow]:
    for message in output.json_objects("reason"):
        if message["reason"] != "benchmark-complete":
            continue
        values = {}
        for name, key in _ESTIMATE_FOR_VALUE.items():
            estimate = message.get(key)
            if estimate:
                values[name] = duration(estimate["estimate"], estimate.get("unit") or message["unit"])
        yield ReportRow(str(message["id"]), values)
