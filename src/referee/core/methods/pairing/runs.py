"""Reads a finished command into a run: the metric's values, and what was measured from outside."""

import hashlib
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from referee.configs.schema import Config
from referee.core import readers
from referee.core.evaluator.metric import OUTSIDE, overall
from referee.core.methods.pairing.executor import LOG_TAIL, Execution
from referee.core.model.text import one_line, tail
from referee.core.model.values import Summary
from referee.core.model.verdicts import Discard
from referee.core.readers import Crashed, MetricChoice, NoMetric, RunValues
from referee.core.system.processes import Activity, describe_exit

EXCERPT = 2_000_000
_RESULT_LINE = re.compile(r"RESULT (.*?) => (.*)")
_RESULT_LINES = re.compile(rb"(?m)^RESULT .*? => .*\n?")
Values = dict[str, list[float]]
"""This maps each workload, or each of its rows, to its values."""


class Run(BaseModel):
    """One run of a workload on one commit."""

    workload: str
    name: str
    reading: RunValues
    outside: dict[str, float]
    digest: str
    """This is the digest of what `same_output` compares."""
    behaviour_size: int
    excerpt: str
    silent: bool
    output: str
    activity: Activity
    seed: int

    def values(self, name: str | None = None, *, reported: bool = False) -> dict[str, float]:
        """Gives the metric, or another value of the run, by workload and row.

        With `reported`, a name such as cpu_time means the benchmark's own figure, not the one measured from outside.
        """
        if name is None or name == self.name:
            rows = self.reading.values
        elif name in OUTSIDE and not reported:
            rows = {"": self.outside[name]}
        else:
            rows = self.reading.secondary.get(name, {})
            rows = {row: value for row, value in rows.items() if row in self.reading.values} or rows
        return {f"{self.workload}/{row}" if row else self.workload: value for row, value in rows.items()}

    def use_as_metric(self, name: str) -> None:
        """Puts the value that the benchmark reported under that name in the place of the metric."""
        if name == self.name:
            return
        reported = self.reading.secondary.get(name, {})
        if missing := self.reading.values.keys() - reported.keys():
            raise Discard("no_metric", f"it gives no {name} for {min(missing)}")
        self.reading = self.reading.model_copy(update={"values": {row: reported[row] for row in self.reading.values}})

    def drop_text(self) -> None:
        """Frees the text once the pair has been compared, since a comparison can hold thousands of runs."""
        self.excerpt = self.output = ""


def failure(execution: Execution, error: NoMetric | None, commit: str) -> Discard:
    outcome = execution.outcome
    output = tail(outcome.stdout, outcome.stderr, limit=LOG_TAIL)
    if error is None or isinstance(error, Crashed):
        return Discard("crash", f"the metric's command `{execution.command}` {describe_exit(outcome)}", output, commit)
    return Discard("no_metric", f"`{execution.command}`: {one_line(str(error), 1000)}", output, commit)


def read(
    execution: Execution, workload: str, name: str, choice: MetricChoice | None, commit: str, config: Config
) -> Run:
    outcome = execution.outcome
    outside = {key: float(getattr(outcome, key)) for key in OUTSIDE}
    try:
        if choice:
            reading = readers.extract(choice, execution.output)
        elif outcome.ok:
            wanted = config.metric.also or any(constraint.name not in OUTSIDE for constraint in config.constraints)
            secondary = readers.secondary_values(execution.output) if wanted else {}
            reading = RunValues(values={"": outside[name]}, secondary=secondary, sanity_counts={})
        else:
            raise failure(execution, None, commit)
    except NoMetric as error:
        raise failure(execution, error, commit) from None
    behaviour = (
        readers.without_metric(choice, execution.behaviour) if config.same_output is True else execution.behaviour
    )
    return Run(
        workload=workload,
        name=name,
        reading=reading,
        outside=outside,
        digest=hashlib.sha256(behaviour).hexdigest(),
        behaviour_size=len(behaviour.strip()),
        excerpt=behaviour[:EXCERPT].decode(errors="replace"),
        silent=not outcome.stdout.strip(),
        output=tail(_RESULT_LINES.sub(b"", outcome.stdout), outcome.stderr),
        activity=outcome.activity,
        seed=execution.seed,
    )


def require_alike(reference: Run, candidate: Run, *, same_output: bool) -> None:
    """The candidate must have done the same work."""
    seed = candidate.seed
    if same_output and reference.digest != candidate.digest:
        what, example = _first_difference(reference.excerpt, candidate.excerpt)
        raise Discard("output_changed", f"{what} differs on {candidate.workload}, with seed {seed}", example, seed=seed)
    if candidate.silent and not reference.silent and not candidate.reading.sanity_counts and candidate.name in OUTSIDE:
        raise Discard(
            "output_changed", f"it prints nothing on {candidate.workload}, so it may have skipped the work", seed=seed
        )
    if lost := readers.why_not_comparable(reference.reading, candidate.reading):
        raise Discard("implausible", lost, candidate.output, seed=seed)


def _first_difference(expected: str, got: str) -> tuple[str, str]:
    """Says what differs, and shows both sides. A line `RESULT call => value` names its call."""
    lines = zip([*expected.split("\n"), "(the end)"], [*got.split("\n"), "(the end)"], strict=False)
    for number, (old, new) in enumerate(lines, 1):
        if old == new:
            continue
        old_result, new_result = _RESULT_LINE.match(old), _RESULT_LINE.match(new)
        if old_result and new_result and old_result[1] == new_result[1]:
            call = one_line(old_result[1], 200)
            return f"the result of {call}", f"{call}\n{_both_sides(old_result[2], new_result[2])}"
        return "its output", f"line {number}\n{_both_sides(old, new)}"
    return "its output", f"The first {EXCERPT:,} bytes are the same."


def _both_sides(old: str, new: str) -> str:
    columns = (column for column, (left, right) in enumerate(zip(old, new, strict=False)) if left != right)
    start = max(next(columns, 0) - 60, 0)
    return f"expected: {one_line(old[start:], 200)}\ngot:      {one_line(new[start:], 200)}"


def by_workload(runs: Iterable[Run], name: str | None = None) -> Values:
    values = defaultdict(list)
    for run in runs:
        for workload, value in run.values(name).items():
            values[workload].append(value)
    return dict(values)


def figures_of(values: Values) -> dict[str, Any]:
    """Gives the fields of a `Summary` that follow from the values."""
    rounds = [overall(one_round) for one_round in zip(*values.values(), strict=False)]
    medians = {workload: statistics.median(of_workload) for workload, of_workload in values.items()}
    return {"median": statistics.median(rounds), "min": min(rounds), "max": max(rounds), "values": medians}


def summarize(runs: list[Run], output: str, name: str | None = None) -> Summary:
    peak = max(map(statistics.median, by_workload(runs, "peak_memory").values()))
    return Summary(runs=len(runs), peak_memory=round(peak), output=output, **figures_of(by_workload(runs, name)))
