"""Reads the chosen metric, and the values beside it, from each run."""

import math
from collections.abc import Collection
from contextlib import suppress
from itertools import islice

from pydantic import BaseModel, ConfigDict

from referee.core.readers.errors import NoMetric
from referee.core.readers.format_detection import as_crash_if_failed, readings, require_valid_run
from referee.core.readers.lookup import LabelledRow, find_name, labelled_rows, require_one_row, require_value
from referee.core.readers.metric_choice import MetricChoice
from referee.core.readers.output import DecodedOutput, Output
from referee.core.readers.reading import Reading, ReportValue
from referee.core.readers.registry import TOOLS, read_as, recognise

_MAX_SECONDARY = 200  # names from one reading; each run's values go into the ledger

Secondary = dict[str, dict[str, float]]
"""Values other than the metric, by name and then by row."""


class RunValues(BaseModel):
    """The values that were read from one run."""

    model_config = ConfigDict(frozen=True)

    values: dict[str, float]
    """The metric, by row."""
    secondary: Secondary = {}
    sanity_counts: dict[str, float] = {}
    """Counts that show whether two runs did the same work. See `comparability.py`."""


def extract(choice: MetricChoice, output: Output) -> RunValues:
    """Read the chosen metric from a run's output. Raise NoMetric, or Crashed, if it has no valid value."""
    try:
        return _extract(choice, output)
    except NoMetric as error:
        raise as_crash_if_failed(error, output, choice.format) from None


def secondary_values(output: Output) -> Secondary:
    """Return every named value in the output, except those that are ambiguous or invalid."""
    try:
        return _merge(_all_readings(DecodedOutput.of(output)), ())
    except NoMetric:
        return {}


def _extract(choice: MetricChoice, output: Output) -> RunValues:
    if choice.stream == "file" and not output.files:
        raise NoMetric("the run wrote no result file")
    decoded = DecodedOutput.of(output, format_known=True)
    searched = decoded
    if choice.stream and choice.stream in decoded.parts:
        searched = DecodedOutput({choice.stream: decoded.parts[choice.stream]})
    _, reading = next(readings(searched, choice.format, choice.name, choice.regex, choice.path), (None, None))
    if reading is None:
        raise NoMetric(f"the output has no {choice.name!r} ({choice.format}); it ends {searched.ending!r}")
    require_valid_run(choice.format, reading, decoded, output.exit_code)

    values = _metric_by_row(choice, reading)
    secondary = _secondary(choice, reading, decoded, output)

    counts = dict(reading.sanity_counts)
    for name, phrase in reading.phrases_to_count.items():
        counts[name] = output.stdout.count(phrase.encode()) + output.stderr.count(phrase.encode())
    denominators = [value.out_of for value in values.values() if value.out_of is not None]
    if denominators:
        counts["out_of"] = sum(denominators)
    if choice.counts_cases and choice.name not in ("passed", "failures") and "" in secondary.get("failures", {}):
        counts["failing_tests"] = secondary["failures"][""]
    if choice.name == "percent" and "" in secondary.get("tests", {}):
        # Running fewer tests can raise coverage, since a module that no test imports drops out of the total.
        counts["tests_run"] = secondary["tests"][""]

    numbers = {label: value.number for label, value in values.items()}
    return RunValues(values=numbers, secondary=secondary, sanity_counts=counts)


def _metric_by_row(choice: MetricChoice, reading: Reading) -> dict[str, ReportValue]:
    # A row's label depends on which other rows there are, so look it up under both of its names.
    by_name: dict[str, list[LabelledRow]] = {}
    for label, row in labelled_rows(reading):
        for name in {row.name, row.full_name}:
            by_name.setdefault(name, []).append((label, row))

    values = {}
    for label in choice.rows:
        _, row = require_one_row(by_name.get(label, []), label, reading)
        value_name = find_name(row, choice.name, synonyms=False) or choice.name
        value = require_value(row, value_name, reading.hint)
        if value.unit != choice.unit:
            unit, baseline_unit = value.unit or "no unit", choice.unit or "no unit"
            raise NoMetric(f"{choice.name!r} is now in {unit!r}, and the baseline's was in {baseline_unit!r}")
        values[label] = value
    return values


def _secondary(choice: MetricChoice, reading: Reading, decoded: DecodedOutput, output: Output) -> Secondary:
    all_readings = [reading, *_all_readings(DecodedOutput(decoded.parts), choice.format)]
    if output.files:  # `decoded` is then only the files, and the streams can have values too
        with suppress(NoMetric):
            all_readings += _all_readings(DecodedOutput.of(Output(output.stdout, output.stderr)), choice.format)
    secondary = _merge(all_readings, choice.rows if choice.rows != [""] else ())
    secondary.pop(choice.name, None)
    return secondary


def _all_readings(decoded: DecodedOutput, except_format: str = "") -> list[Reading]:
    """Return the output's readings in order of precedence, leaving out one tool's that was read already."""
    reports: dict[str, Reading] = {}
    with suppress(NoMetric):
        reports.update(recognise(decoded))
    others = [reading for format, reading in reports.items() if format != except_format]
    ordered = [read_as("metric", decoded)]
    ordered += [reading for reading in others if not reading.low_priority]
    # The keys of a tool's own JSON or XML are not `name: value` lines.
    is_report = except_format in TOOLS or any(not reading.low_priority for reading in reports.values())
    if not (is_report and decoded.text.lstrip().startswith(("{", "[", "<"))):
        ordered.append(read_as("text", decoded))
    ordered += [reading for reading in others if reading.low_priority]
    return [reading for reading in ordered if reading]


def _merge(all_readings: list[Reading], chosen_rows: Collection[str]) -> Secondary:
    """Merge the readings' values. If two have the same name, the first wins, even if its value is invalid."""
    merged: Secondary = {}
    for reading in all_readings:
        merged = _values_by_name(reading, chosen_rows) | merged
    return {name: by_row for name, by_row in merged.items() if by_row}


def _values_by_name(reading: Reading, chosen_rows: Collection[str]) -> Secondary:
    wanted_labels = {"", *chosen_rows, *reading.default_rows}
    wants_all = not chosen_rows and not reading.default_rows
    values: Secondary = {}
    earlier_labels: set[str] = set()
    for label, row in labelled_rows(reading):
        if not wants_all and label not in wanted_labels:
            continue
        for name, value in islice(row.values.items(), _MAX_SECONDARY):
            by_row = values.setdefault(name, {})
            if label in earlier_labels or row.problem or not math.isfinite(value.number):
                by_row.pop(label, None)
            else:
                by_row[label] = value.number
        earlier_labels.add(label)
    return values
