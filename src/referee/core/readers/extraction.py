"""Reading the frozen metric, and the values beside it, from each run."""

import math
from collections.abc import Collection
from contextlib import suppress
from itertools import islice

from pydantic import BaseModel, ConfigDict

from referee.core.readers.errors import NoMetric, listing
from referee.core.readers.lookup import find_name, labelled, the_row, value_in
from referee.core.readers.metric_choice import MetricChoice, check_run, explain, readings
from referee.core.readers.output import DecodedOutput, Output
from referee.core.readers.reading import Reading, ReportRow
from referee.core.readers.registry import TOOLS, read_as, recognise

_MAX_SECONDARY = 200  # names from one reading; each run's values go into the ledger

Secondary = dict[str, dict[str, float]]


class RunValues(BaseModel):
    """One run's values: the metric by row, the others by name and row, and the counts that may not get worse."""

    model_config = ConfigDict(frozen=True)

    values: dict[str, float]
    secondary: Secondary = {}
    sanity_counts: dict[str, float] = {}


def extract(choice: MetricChoice, output: Output) -> RunValues:
    try:
        return _extract(choice, output)
    except NoMetric as error:
        raise explain(error, output, choice.format) from None


def secondary_values(output: Output) -> Secondary:
    """Every named value in the output, less those that are ambiguous or no result."""
    try:
        return _merge(_all_readings(DecodedOutput.of(output)), ())
    except NoMetric:
        return {}


def _extract(choice: MetricChoice, output: Output) -> RunValues:
    if choice.stream == "file" and not output.files:
        raise NoMetric("the run wrote no result file")
    whole = DecodedOutput.of(output, expected=True)
    stream = choice.stream or ""
    source = DecodedOutput({stream: whole.parts[stream]}) if stream in whole.parts else whole
    _, reading = next(readings(source, choice.format, choice.name, choice.regex, choice.path), (None, None))
    if reading is None:
        raise NoMetric(f"the output has no {choice.name!r} ({choice.format}); it ends {source.text.strip()[-200:]!r}")
    check_run(choice.format, reading, whole, output.exit_code)

    by_label: dict[str, list[tuple[str, ReportRow]]] = {}
    for label, row in labelled(reading):
        for key in {row.name, row.full_name}:
            by_label.setdefault(key, []).append((label, row))
    values, sanity_counts = {}, dict(reading.sanity_counts)
    for guard, phrase in reading.logged.items():
        sanity_counts[guard] = sum(stream.count(phrase.encode()) for stream in (output.stdout, output.stderr))
    for label in choice.rows:
        _, row = the_row(by_label.get(label, []), label, reading)
        value = value_in(row, find_name(row, choice.name, synonyms=False) or choice.name, reading.hint)
        if value.unit != choice.unit:
            units = listing([value.unit or "no unit"]), listing([choice.unit or "no unit"])
            raise NoMetric(f"{choice.name!r} is now in {units[0]}, and the baseline's was in {units[1]}")
        values[label] = value.number
        if value.out_of is not None:
            sanity_counts["out_of"] = sanity_counts.get("out_of", 0) + value.out_of

    others = [reading, *_all_readings(DecodedOutput(whole.parts), choice.format)]
    if output.files:
        with suppress(NoMetric):
            others += _all_readings(DecodedOutput.of(Output(output.stdout, output.stderr)), choice.format)
    secondary = _merge(others, choice.rows if choice.rows != [""] else ())
    secondary.pop(choice.name, None)
    if choice.counts_cases and choice.name not in ("passed", "failures") and "" in secondary.get("failures", {}):
        sanity_counts["failing_tests"] = secondary["failures"][""]
    if choice.name == "percent" and "" in secondary.get("tests", {}):
        sanity_counts["tests_run"] = secondary["tests"][""]  # a module that no test imports drops out of the total
    return RunValues(values=values, secondary=secondary, sanity_counts=sanity_counts)


def _all_readings(source: DecodedOutput, known: str = "") -> list[Reading]:
    tools: list[tuple[str, Reading]] = []
    with suppress(NoMetric):
        tools += recognise(source)
    others = [reading for format, reading in tools if format != known]
    found = [read_as("metric", source), *(reading for reading in others if not reading.gives_way)]
    # The keys of a tool's own JSON or XML are not `name: value` lines.
    is_report = known in TOOLS or any(not reading.gives_way for _, reading in tools)
    if not (is_report and source.text.lstrip().startswith(("{", "[", "<"))):
        found.append(read_as("text", source))
    return [reading for reading in found if reading] + [reading for reading in others if reading.gives_way]


def _merge(found: list[Reading], chosen: Collection[str]) -> Secondary:
    """Values by name and row. Of two readings with one name the first decides, even if it has no result."""
    merged: Secondary = {}
    for reading in found:
        rows = labelled(reading)
        wanted = {"", *chosen, *reading.usual_rows}
        own: Secondary = {}
        seen: set[str] = set()
        for label, row in rows:
            if (chosen or reading.usual_rows) and label not in wanted:
                continue
            for name, value in islice(row.values.items(), _MAX_SECONDARY):
                by_row = own.setdefault(name, {})
                if label in seen or row.problem or not math.isfinite(value.number):
                    by_row.pop(label, None)
                else:
                    by_row[label] = value.number
            seen.add(label)
        merged = own | merged
    return {name: by_row for name, by_row in merged.items() if by_row}
