"""Decides which value in the output is the metric. The choice is made on the baseline's first run, and then frozen."""

import re
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, ConfigDict

from referee.configs.conditions import Target
from referee.configs.schema import Metric
from referee.configs.units import Better, Unit
from referee.core.readers import metric_checks, shared_core_values
from referee.core.readers.errors import NoMetric, listing
from referee.core.readers.format_detection import as_crash_if_failed, readings, require_valid_run, resolve_format
from referee.core.readers.formats import lone_number
from referee.core.readers.lookup import LabelledRow, find_name, find_row, labelled_rows, require_one_row, require_value
from referee.core.readers.number_parsing import names_a_time, scale_of_name, words_of
from referee.core.readers.output import DecodedOutput, Output
from referee.core.readers.reading import Reading, ReportRow
from referee.core.readers.registry import COUNTING_TOOLS, INCIDENTAL_TOOLS, TOOLS, read_as

_MEASURED_OUTSIDE = ("wall_time", "cpu_time", "peak_memory")

Stream = Literal["stdout", "stderr", "file"]


class MetricChoice(BaseModel):
    """How the metric is read from every run of a series. It is stored in the ledger."""

    model_config = ConfigDict(frozen=True)

    format: str
    name: str
    unit: Unit | None = None
    better: Better | None = None
    rows: list[str] = [""]
    """The labels of the benchmarks to read. A report without benchmarks has one row, labelled ""."""
    regex: str | None = None
    path: str | None = None
    stream: Stream | None = None
    """Where to look. None means standard output and standard error together."""
    mean: str | None = None
    """The name of the value that is this metric as a mean over all iterations. It can be `name` itself."""
    cpu: str | None = None
    """The name of the value that is this metric on the harness's own CPU clock."""

    @property
    def is_time(self) -> bool:
        """Whether the metric is a duration or a rate, and so is never exact and never zero."""
        return self.unit in ("seconds", "per second") if self.unit else names_a_time(self.name)

    @property
    def is_own_timer(self) -> bool:
        """Whether the user's script took this time, and not a harness that picks its own number of iterations."""
        return self.is_time and self.format not in TOOLS

    @property
    def counts_cases(self) -> bool:
        """Whether the metric comes from a test runner, a linter or a coverage tool."""
        return self.format in COUNTING_TOOLS

    @property
    def scale(self) -> tuple[float, Unit] | None:
        """For a bare number under a name such as `total_ms`: the factor to the base unit, and that unit."""
        return None if self.unit else scale_of_name(self.name)


def choose(metric: Metric, output: Output, goal: str = "") -> MetricChoice | None:
    """Find the configured metric in the baseline's output. Return None if Referee is to measure the command itself."""
    target = metric.target
    name = metric.name or (target.name if target else None)
    if name in _MEASURED_OUTSIDE and not (metric.format or metric.regex or metric.path):
        return None
    if not metric.name and name == "failed":
        name = "failures"  # as a target, "0 failed" is not met by turning failures into errors
    try:
        choice = select(
            output,
            name=name,
            target=target,
            format=metric.format,
            benchmark=metric.benchmark,
            regex=metric.regex,
            path=metric.path,
            wants_number=bool(target or metric.better or metric.file),
            can_time=not metric.file,
        )
        if not name and not metric.format:
            _check_guess(choice, metric, output, goal)
        if not choice and metric.file:
            raise NoMetric(f"no metric is in {metric.file!r}; set `name`, `regex` or `path`")
    except NoMetric as error:
        raise as_crash_if_failed(error, output) from None
    if choice is None:
        return None
    return choice.model_copy(update={"better": metric.better or choice.better})


def _check_guess(choice: MetricChoice | None, metric: Metric, output: Output, goal: str) -> None:
    """Check a metric that the user did not name, unless their target shows that it is the one they meant."""
    format = choice.format if choice else None
    if choice and metric.target:
        is_bare_number = choice.format in ("number", "text") and choice.unit != "seconds"
        if not (is_bare_number and metric.target.unit == "seconds"):
            return
        format = None  # a target in seconds does not vouch for a number without a unit
    commands = "\n".join(metric.workloads().values())
    metric_checks.require_intended(format, output, commands, goal)


def select(
    output: Output,
    *,
    name: str | None = None,
    target: Target | None = None,
    format: str | None = None,
    benchmark: str | None = None,
    regex: str | None = None,
    path: str | None = None,
    wants_number: bool = True,
    can_time: bool = False,
) -> MetricChoice | None:
    """Choose the first of the output's readings that has what is asked for.

    `wants_number` says that a lone number may be the metric even though nothing names it. `can_time` says that the
    caller can time the command instead. The result is None if nothing was found and nothing specific was asked for.
    """
    format = resolve_format(format, regex, path)
    decoded = DecodedOutput.of(output, format_known=format is not None)
    number_stream, number_output = _where_a_lone_number_would_be(output, decoded)
    tried: list[Reading] = []
    saw_tool = False
    searched = number_output if format == "number" else decoded
    for reading_format, reading in readings(searched, format, name, regex, path):
        # A clean run of a linter or of tests leaves no count to lower, so the user wants its time or another number.
        is_clean_run = reading_format in INCIDENTAL_TOOLS and not reading.valid_exit_codes
        if is_clean_run and not name and not format:
            wants_time = can_time and not target
            if wants_time or _has_lone_number(number_output, None, target, wants_number):
                continue
        tried.append(reading)
        saw_tool = saw_tool or reading_format in TOOLS

        if reading_format != "text" or name or format:
            value_name = _value_name(reading_format, reading, name, target, benchmark)
        elif wants_number and not saw_tool:
            value_name = _label_of_lone_number(reading, number_output, target)
        else:
            value_name = None
        if not value_name:
            continue

        choice = _build_choice(reading_format, reading, value_name, benchmark, target)
        require_valid_run(reading_format, reading, decoded, output.exit_code)
        stream: Stream | None = None
        if output.files:
            stream = "file"
        elif reading_format == "number":
            stream = number_stream
        return choice.model_copy(update={"regex": regex, "path": path, "stream": stream})

    if not (format or benchmark or saw_tool) and _has_lone_number(number_output, name, target, wants_number):
        return select(output, name=name, target=target, format="number")
    if benchmark:
        raise NoMetric(f"there is no benchmark {benchmark!r}: " + _not_found("named rows", format, tried, decoded))
    # A target that cannot be about a duration must not fall back on timing the command.
    rules_out_timing = target and target.unit != "seconds" and (target.unit or target.out_of or saw_tool)
    if name or format or rules_out_timing:
        raise NoMetric(_not_found(repr(name) if name else None, format, tried, decoded))
    return None


def _value_name(
    format: str, reading: Reading, name: str | None, target: Target | None, benchmark: str | None
) -> str | None:
    """Return the reading's own name for the value that is wanted, if it has that value."""
    if benchmark and not any(row.name for row in reading.rows):
        return None
    rows = _rows_to_search(reading, benchmark, name)
    if name:
        for row in rows:
            own_name = find_name(row, name, synonyms=format in TOOLS)
            if own_name:
                return own_name
        return _label_containing(name, rows[0]) if format == "text" else None
    if format in ("metric", "text") and len(rows[0].values) > 1:
        raise NoMetric(f"the output has several values; set `name` to one of {listing(rows[0].values)}")
    if target and format in TOOLS:
        return _name_for_target(target, rows)

    if reading.default_rows:
        rows = rows[:1]
    default_names = [next(iter(row.values)) for row in rows]
    if len(set(default_names)) > 1:
        raise NoMetric(
            f"the benchmarks measure different things; set `benchmark`, or `name` to one of {listing(default_names)}"
        )
    return default_names[0]


def _rows_to_search(reading: Reading, benchmark: str | None, name: str | None) -> list[ReportRow]:
    """Return the named benchmark's row, or else all rows that have a result. Raise NoMetric if that leaves none."""
    if benchmark:
        _, row = find_row(reading, benchmark, name)
        return [row]
    rows = [row for row in reading.rows if not row.problem]
    if not rows:
        label, row = labelled_rows(reading)[0]
        require_one_row([(label, row)], label, reading)  # raises, with the first row's problem
    default_rows = [row for default in reading.default_rows for row in rows if row.name == default]
    return default_rows or rows


def _name_for_target(target: Target, rows: list[ReportRow]) -> str | None:
    """Guess which value a target without a name is about."""
    if target.out_of:
        return find_name(rows[0], "passed", synonyms=True)
    if target.value == 0 and target.unit is None:
        return find_name(rows[0], "failures", synonyms=True)
    for row in rows:
        for name, value in row.values.items():
            if target.unit in (None, value.unit):
                return name
    return None


def _label_containing(name: str, row: ReportRow) -> str | None:
    """Find the label that has the name among its words, as `Final speedup value` has `speedup`."""

    def delimited_words(text: str) -> str:
        return f"_{'_'.join(words_of(text))}_"

    labels = [label for label in row.values if delimited_words(name) in delimited_words(label)]
    if len(labels) > 1:
        raise NoMetric(f"{name!r} is ambiguous; set `name` to one of {listing(labels)}")
    return labels[0] if labels else None


def _where_a_lone_number_would_be(output: Output, decoded: DecodedOutput) -> tuple[Stream | None, DecodedOutput]:
    """Return the result files if there are any, else standard output if it has a number, else standard error."""
    if output.files:
        return None, decoded
    stream: Stream = "stdout" if lone_number.numbers(decoded.parts["stdout"]) else "stderr"
    # The count of files in mypy's success message is not a result.
    text = re.sub(r"(?m)^Success: no issues found.*", "", decoded.parts[stream])
    return stream, DecodedOutput({stream: text})


def _label_of_lone_number(reading: Reading, number_output: DecodedOutput, target: Target | None) -> str | None:
    """Return the label of the only number, or of the only one shaped like a target of `13/15` or `90%`."""
    if target and (target.out_of or target.unit == "percent"):
        shape = (target.out_of, None if target.out_of else "percent")
        labels = [label for label, value in reading.rows[0].values.items() if (value.out_of, value.unit) == shape]
        if len(labels) == 1:
            return labels[0]
    if not _has_lone_number(number_output, None, target, wants_number=True):
        return None
    text_reading = read_as("text", number_output)
    return next(iter(text_reading.rows[0].values), None) if text_reading else None


def _has_lone_number(output: DecodedOutput, name: str | None, target: Target | None, wants_number: bool) -> bool:
    """Say whether the output has exactly one number, and that number could be the metric."""
    if not name and not wants_number:
        return False
    values = lone_number.numbers(output.text)
    if len(values) != 1 or values[0].problem:
        return False
    unit = values[0].unit
    if not name:
        return not (target and target.unit and unit) or unit == target.unit
    if name == "all pass":
        return False
    # The number must stand alone or beside that name: `count: 3` is not `size`.
    max_words = 2 if unit else 1
    if len(output.text.split()) <= max_words and not read_as("text", output):
        return True
    name_words = set(words_of(name))
    return bool(name_words) and name_words <= set(words_of(output.text[:1000]))


def _build_choice(
    format: str, reading: Reading, name: str, benchmark: str | None, target: Target | None
) -> MetricChoice:
    labelled = [find_row(reading, benchmark, name)] if benchmark else _rows_with_value(reading, name)
    labels = [label for label, _ in labelled]
    rows = [row for _, row in labelled]
    first, *others = (require_value(row, name, reading.hint) for row in rows)
    # Apart from their numbers, the rows' values must be alike.
    if any(replace(value, number=first.number, out_of=first.out_of) != first for value in others):
        raise NoMetric(f"{name!r} differs in unit between rows; set `benchmark` to one of {listing(labels)}")
    if target and target.out_of and first.out_of and target.out_of != first.out_of:
        raise NoMetric(f"the target is out of {target.out_of:g}, but {name!r} is out of {first.out_of:g}")

    choice = MetricChoice(format=format, name=name, unit=first.unit, better=first.better, rows=labels)
    if not choice.is_time:
        return choice
    mean = shared_core_values.mean_value_name(format, name, rows)
    cpu = shared_core_values.cpu_value_name(format, name, rows)
    return choice.model_copy(update={"mean": mean, "cpu": cpu})


def _rows_with_value(reading: Reading, name: str) -> list[LabelledRow]:
    """Return the rows to judge when the user names no benchmark. Raise NoMetric if any of them failed."""
    by_label: dict[str, list[LabelledRow]] = {}
    for label, row in labelled_rows(reading):
        if name in row.values or (row.problem and not row.skipped):
            by_label.setdefault(label, []).append((label, row))
    default_labels = [label for label in reading.default_rows if label in by_label]
    labels = default_labels[:1] or list(by_label)
    return [require_one_row(by_label[label], label, reading) for label in labels]


def _not_found(wanted: str | None, format: str | None, tried: list[Reading], decoded: DecodedOutput) -> str:
    """Word the error for a metric that is missing, with what the output has instead."""
    if format and not tried:
        what = f"nothing in the {format} format"
    elif wanted == "'all pass'":
        what = "no test summary"
    else:
        what = f"no {wanted or 'value that fits'}"
    if not tried:
        ending = f"it ends {decoded.ending!r}" if decoded.ending else "it is empty"
        return f"the output has {what}; {ending}"
    names = listing(name for reading in tried for row in reading.rows for name in row.values)
    hints = [metric_checks.why_benchmarks_are_off(decoded.text), *(reading.hint for reading in tried)]
    return ". ".join([f"the output has {what}; found {names}", *filter(None, hints)])
