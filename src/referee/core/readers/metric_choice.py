"""Which value is the metric: decided on the baseline's first run, then frozen."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, ConfigDict

from referee.configs.conditions import Target
from referee.configs.errors import SetupError
from referee.configs.schema import Metric
from referee.configs.units import Better, Unit
from referee.core.readers import metric_checks, regex_and_path, shared_core
from referee.core.readers.errors import Crashed, NoMetric, listing
from referee.core.readers.formats import lone_number
from referee.core.readers.lookup import find_name, find_row, labelled, the_row, value_in
from referee.core.readers.number_parsing import names_a_time, scale_of_name, words_of
from referee.core.readers.output import DecodedOutput, Output
from referee.core.readers.reading import Reading, ReportRow
from referee.core.readers.registry import COUNTERS, FORMATS, INCIDENTAL, TOOLS, read_as, recognise

_MEASURED_OUTSIDE = ("wall_time", "cpu_time", "peak_memory")
_TIMED_OUT = re.compile(r"""\btime(?:d[_ ]?)?out["']?[ \t]*+[:=][ \t]*+["']?true\b""", re.I)

Stream = Literal["stdout", "stderr", "file"]


class MetricChoice(BaseModel):
    """How the metric is read from every run of a series."""

    model_config = ConfigDict(frozen=True)

    format: str
    name: str
    unit: Unit | None = None
    better: Better | None = None
    rows: list[str] = [""]
    regex: str | None = None
    path: str | None = None
    stream: Stream | None = None  # None: standard output and standard error together
    mean: str | None = None  # the value that is this metric as an average over all iterations; it can be `name`
    cpu: str | None = None  # the value that is this metric on the harness's own CPU clock

    @property
    def is_time(self) -> bool:
        """Whether it is a duration or a rate: never exact, and never zero."""
        return self.unit in ("seconds", "per second") if self.unit else names_a_time(self.name)

    @property
    def is_own_timer(self) -> bool:
        """Whether the user's script took this time, and not a harness that picks its own number of iterations."""
        return self.is_time and self.format not in TOOLS

    @property
    def counts_cases(self) -> bool:
        return self.format in COUNTERS

    @property
    def scale(self) -> tuple[float, Unit] | None:
        """For a value printed bare under a name such as `total_ms`: the factor to a base unit, and that unit."""
        return None if self.unit else scale_of_name(self.name)


def choose(metric: Metric, output: Output, goal: str = "") -> MetricChoice | None:
    """The metric in the baseline's output, or None if it is to be measured from outside."""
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
        # Beside a target in seconds, a number with no unit may be any figure of a report.
        bare = choice and choice.format in ("number", "text") and choice.unit != "seconds"
        stray = bare and target and target.unit == "seconds"
        if not (name or metric.format or (choice and target and not stray)):
            commands = "\n".join(metric.workloads().values())
            metric_checks.require_meant(choice.format if choice and not stray else None, output, commands, goal)
        if not choice and metric.file:
            raise NoMetric(f"no metric is in {metric.file!r}; set `name`, `regex` or `path`")
    except NoMetric as error:
        raise explain(error, output) from None
    return choice and choice.model_copy(update={"better": metric.better or choice.better})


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
    """The first of the output's readings that has what is asked for."""
    format = resolve_format(format, regex, path)
    source = DecodedOutput.of(output, expected=format is not None)
    stream = None if output.files else "stdout" if lone_number.numbers(source.parts["stdout"]) else "stderr"
    # The count of files in mypy's all-clear is no result.
    lone = (
        DecodedOutput({stream: re.sub(r"(?m)^Success: no issues found.*", "", source.parts[stream])})
        if stream
        else source
    )
    seen: list[Reading] = []
    from_tool = False
    for found, reading in readings(lone if format == "number" else source, format, name, regex, path):
        # A run with no findings leaves no count to lower: what is wanted is its time, or another number that it prints.
        is_clean = found in INCIDENTAL and not (reading.exits or name or format)
        if is_clean and ((can_time and not target) or _is_lone(lone, None, target, wants_number)):
            continue
        seen.append(reading)
        from_tool |= found in TOOLS
        if found == "text" and not name and not format:
            own = _lone_label(reading, lone, target) if wants_number and not from_tool else None
        else:
            own = _name_in(found, reading, name, target, benchmark)
        if own:
            choice = _settle(found, reading, own, benchmark, target)
            check_run(found, reading, source, output.exit_code)
            where = "file" if output.files else stream if found == "number" else None
            return choice.model_copy(update={"regex": regex, "path": path, "stream": where})
    if not (format or benchmark or from_tool) and _is_lone(lone, name, target, wants_number):
        return select(output, name=name, target=target, format="number")
    if benchmark:
        raise NoMetric(f"there is no benchmark {benchmark!r}: " + _not_found("named rows", format, seen, source))
    # A target that cannot be about a duration must not fall back on one.
    if name or format or (target and target.unit != "seconds" and (target.unit or target.out_of or from_tool)):
        raise NoMetric(_not_found(name and repr(name), format, seen, source))
    return None


def resolve_format(format: str | None, regex: str | None, path: str | None) -> str | None:
    implied = "regex" if regex else "json" if path else None
    format = format.lower() if format else implied
    if format and format not in FORMATS:
        raise SetupError(f"There is no format {format!r}. The formats are {', '.join(FORMATS)}.")
    if (regex and path) or (implied and format != implied):
        raise SetupError("Give only one of `format`, `regex` and `path`: each is a way to read the output.")
    if format in ("regex", "json") and not implied:
        raise SetupError(f"The format {format} needs `{'regex' if format == 'regex' else 'path'}` as well.")
    return format


def readings(
    source: DecodedOutput, format: str | None, name: str | None, regex: str | None, path: str | None
) -> Iterator[tuple[str, Reading]]:
    """The readings of one format, or else of all that the output holds, in order of precedence."""
    if regex:
        yield "regex", regex_and_path.by_regex(source, regex, name or "value")
    elif path:
        yield "json", regex_and_path.by_path(source, path, name or (path if re.fullmatch(r"[\w.]+", path) else "value"))
    elif format:
        if reading := read_as(format, source):
            if format == "number" and name:
                reading = Reading([ReportRow(values={name: reading.rows[0].values["value"]})])
            yield format, reading
    else:
        yield from _by_precedence(source, name)


def _by_precedence(source: DecodedOutput, name: str | None) -> Iterator[tuple[str, Reading]]:
    def plain(format: str) -> list[tuple[str, Reading]]:
        return [(format, reading)] if (reading := read_as(format, source)) else []

    # A line that was printed for us under the very name beats a tool's value of that name.
    yield from plain("metric") if name else ()
    tools = list(recognise(source))
    yield from (each for each in tools if not each[1].gives_way)
    yield from () if name else plain("metric-rows") or plain("metric")
    yield from (each for each in tools if each[1].gives_way and each[0] not in INCIDENTAL)
    text, counts = plain("text"), [each for each in tools if each[0] in INCIDENTAL]
    # Where a tool has findings, what looks like a label can be a line of code that it quotes.
    is_label = name and any(find_name(reading.rows[0], name, synonyms=False) for _, reading in text)
    counts_first = name and (not is_label or any(reading.exits for _, reading in counts))
    yield from counts + text if counts_first else text + counts
    yield from plain("metric-rows") if name == "time" else ()


def check_run(format: str, reading: Reading, source: DecodedOutput, exit_code: int) -> None:
    if exit_code and exit_code not in reading.exits:
        meaning = f", which for {format} means that there is no valid measurement" if format in TOOLS else ""
        raise Crashed(f"the command exited with status {exit_code}{meaning}")
    if format not in TOOLS and (match := _TIMED_OUT.search(source.text)):
        raise NoMetric(f"the output says that the run timed out: {match[0][:60]!r}")


def explain(error: NoMetric, output: Output, chosen: str | None = None) -> NoMetric:
    """A missing value in a run that failed is a crash, unless the tool reports its results with that status."""
    if not output.exit_code or isinstance(error, Crashed):
        return error
    try:
        tools = recognise(DecodedOutput.of(output))
        if any(output.exit_code in each.exits and (not each.gives_way or chosen in (None, key)) for key, each in tools):
            return error
    except NoMetric:
        pass
    return Crashed(f"the command exited with status {output.exit_code}, and {error}")


def _name_in(
    format: str, reading: Reading, name: str | None, target: Target | None, benchmark: str | None
) -> str | None:
    """The reading's own name for the value that is wanted, if it has one."""
    if benchmark and not any(row.name for row in reading.rows):
        return None
    rows = [find_row(reading, benchmark, name)[1]] if benchmark else [row for row in reading.rows if not row.problem]
    rows = [row for usual in reading.usual_rows for row in rows if row.name == usual] or rows
    if not rows:
        label, row = labelled(reading)[0]
        the_row([(label, row)], label, reading)
    if name:
        own = next(filter(None, (find_name(row, name, synonyms=format in TOOLS) for row in rows)), None)
        return own or (_label_with(name, rows[0]) if format == "text" else None)
    if format in ("metric", "text") and len(rows[0].values) > 1:
        raise NoMetric(f"the output has several values; set `name` to one of {listing(rows[0].values)}")
    if target and format in TOOLS:
        return _name_for(target, rows)
    mains = dict.fromkeys(next(iter(row.values)) for row in (rows[:1] if reading.usual_rows else rows))
    if len(mains) > 1:
        raise NoMetric(
            f"the benchmarks measure different things; set `benchmark`, or `name` to one of {listing(mains)}"
        )
    return next(iter(mains))


def _name_for(target: Target, rows: list[ReportRow]) -> str | None:
    """What a target with no name is about: the first value of its unit, and for 0 the failures."""
    values = [pair for row in rows for pair in row.values.items()]
    if target.out_of or (target.value == 0 and target.unit is None):
        return find_name(rows[0], "passed" if target.out_of else "failures", synonyms=True)
    return next((name for name, value in values if target.unit in (None, value.unit)), None)


def _label_with(name: str, row: ReportRow) -> str | None:
    """The label that has the name among its words, as `Final speedup value` has `speedup`."""
    wanted = f"_{'_'.join(words_of(name))}_"
    labels = [label for label in row.values if wanted in f"_{'_'.join(words_of(label))}_"]
    if len(labels) > 1:
        raise NoMetric(f"{name!r} is ambiguous; set `name` to one of {listing(labels)}")
    return labels[0] if labels else None


def _lone_label(reading: Reading, lone: DecodedOutput, target: Target | None) -> str | None:
    """The label of the only number, or of the only one shaped like a target of `13/15` or `90%`."""
    values = reading.rows[0].values
    if target and (target.out_of or target.unit == "percent"):
        shape = (target.out_of, None if target.out_of else "percent")
        if len(alike := [label for label, value in values.items() if (value.out_of, value.unit) == shape]) == 1:
            return alike[0]
    if not _is_lone(lone, None, target, wants_number=True) or not (own := read_as("text", lone)):
        return None
    return next(iter(own.rows[0].values), None)


def _is_lone(lone: DecodedOutput, name: str | None, target: Target | None, wants_number: bool) -> bool:
    if not (name or wants_number) or len(found := lone_number.numbers(lone.text)) != 1 or found[0].problem:
        return False
    if name:  # the number must stand alone or beside that name: `count: 3` is not `size`
        words = set(words_of(lone.text[:1000]))
        bare = len(lone.text.split()) <= (2 if found[0].unit else 1) and not read_as("text", lone)
        return name != "all pass" and (bare or (bool(words_of(name)) and words >= set(words_of(name))))
    return not (target and target.unit and found[0].unit and found[0].unit != target.unit)


def _settle(format: str, reading: Reading, name: str, benchmark: str | None, target: Target | None) -> MetricChoice:
    rows = [find_row(reading, benchmark, name)] if benchmark else _workloads(reading, name)
    values = [value_in(row, name, reading.hint) for _, row in rows]
    first = values[0]
    if any(replace(value, number=first.number, out_of=first.out_of) != first for value in values):
        raise NoMetric(f"{name!r} differs in unit between rows; set `benchmark` to one of {listing(dict(rows))}")
    if target and target.out_of and first.out_of and target.out_of != first.out_of:
        raise NoMetric(f"the target is out of {target.out_of:g}, but {name!r} is out of {first.out_of:g}")
    choice = MetricChoice(
        format=format, name=name, unit=first.unit, better=first.better, rows=[label for label, _ in rows]
    )
    if not choice.is_time:
        return choice
    found = [row for _, row in rows]
    return choice.model_copy(
        update={"mean": shared_core.mean(format, name, found), "cpu": shared_core.cpu(format, name, found)}
    )


def _workloads(reading: Reading, name: str) -> list[tuple[str, ReportRow]]:
    """With no benchmark chosen: every row that has the value. One that failed spoils the lot."""
    groups: dict[str, list[tuple[str, ReportRow]]] = {}
    for label, row in labelled(reading):
        if name in row.values or (row.problem and not row.skipped):
            groups.setdefault(label, []).append((label, row))
    labels = [label for label in reading.usual_rows if label in groups][:1] or list(groups)
    return [the_row(groups[label], label, reading) for label in labels]


def _not_found(name: str | None, format: str | None, seen: list[Reading], source: DecodedOutput) -> str:
    what = "no test summary" if name == "'all pass'" else f"no {name or 'value that fits'}"
    if not seen:
        ending = source.text.strip()[-200:]
        what = f"nothing in the {format} format" if format else what
        return f"the output has {what}; " + (f"it ends {ending!r}" if ending else "it is empty")
    names = listing(name for reading in seen for row in reading.rows for name in row.values)
    hints = filter(None, [metric_checks.switched_off(source.text), *(reading.hint for reading in seen)])
    return f"the output has {what}; found {names}" + "".join(f". {hint}" for hint in hints)
