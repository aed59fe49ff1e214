"""The tree of a series that explores: as text, and as a chart."""

from collections import defaultdict
from collections.abc import Iterator

from referee.core.ledger.lineage import BASELINE
from referee.core.ledger.records import Trial
from referee.core.model.text import counted, one_line
from referee.core.report.document import Listing, Paragraph, Section
from referee.core.report.plotting import Axis, Figure, Plot
from referee.core.report.report_data import ReportData

MAX_TRIALS = 150
MAX_INDENT = 60


def section(data: ReportData) -> Section:
    """Show which trial started from which."""
    trials = _shown_trials(data)
    if not trials:
        return Section("Search tree", [])
    children = defaultdict(list)
    for trial in trials:
        children[data.series.lineage.parent(trial.number)].append(trial)
    lines = [f"baseline: {data.metric.show(_value(data, data.series.base))}", *_lines(data, children)]
    text = (
        f"Each trial stands under the one that it started from, and * marks the path to the {_end_of_path(data)}. "
        "The values are estimates from the trials, and only the result's is verified."
    )
    if left_out := len(data.series.trials) - len(trials):
        text += f" Not shown: {counted(left_out, 'trial')}, which gave no value or came late."
    return Section("Search tree", [Paragraph(text), Listing("\n".join(lines), "tree")])


def figure(data: ReportData) -> Figure | None:
    """Draw each measured trial at its estimated value, joined to its parent."""
    trials = _shown_trials(data)
    if not trials:
        return None
    lineage, on_path = data.series.lineage, _path(data)
    values = {BASELINE: _value(data, data.series.base)}
    values |= {trial.number: _value(data, trial.commit) for trial in trials if trial.commit}
    x, y = Axis(values.keys(), 0, 100), Axis(values.values(), 216, 14)
    plot = Plot("", height=246)
    plot.grid(y, data.metric)
    for tick in x.ticks(8, min_step=1):
        plot.label("middle", x(tick), 240, f"{tick:.0f}" if tick else "base")
    for trial in sorted(trials, key=lambda trial: trial.number in on_path):
        parent, style = lineage.parent(trial.number), "best" if trial.number in on_path else "pair"
        plot.line(style, x(parent), y(values[parent]), x(trial.number), y(values[trial.number]))
    plot.dot("reference", x(BASELINE), y(values[BASELINE]), 4, "baseline")
    legend = {"keep": "kept", "discard": "discarded"}
    for trial in trials:
        style = str(trial.decision)
        if trial.number in lineage.drops:
            style = "dropped"
            legend[style] = "dropped by verification"
        elif trial.number in on_path and trial.decision == "discard":
            style = "candidate"
            legend[style] = "stepping stone"
        tooltip = f"{trial.number}. {trial.hypothesis[:100]}: {trial.reason}"
        plot.dot(style, x(trial.number), y(values[trial.number]), 4, tooltip, f"trial-{trial.number}")
    caption = (
        f"{data.metric.name} by trial, as the trials estimated it. A line joins a trial to its parent, "
        f"and the green path leads to the {_end_of_path(data)}."
    )
    return Figure("tree", "The search tree", caption, legend, [plot])


def _shown_trials(data: ReportData) -> list[Trial]:
    """A parent comes before its children, so cutting off the latest trials leaves a whole tree."""
    if data.config.search != "explore":
        return []
    measured = [trial for trial in data.series.trials if trial.was_measured]
    wanted = {trial.number for trial in measured[:MAX_TRIALS]}
    for change in data.series.changes:
        wanted |= {trial.number for trial in data.series.lineage.path(change.commit or "")}
    shown = {BASELINE}
    for trial in measured:
        if trial.number in wanted and data.series.lineage.parent(trial.number) in shown:
            shown.add(trial.number)
    return [trial for trial in measured if trial.number in shown]


def _path(data: ReportData) -> set[int]:
    series = data.series
    return {trial.number for trial in series.lineage.path(series.result if data.improved else series.best)}


def _end_of_path(data: ReportData) -> str:
    return "result" if data.improved else "best"


def _value(data: ReportData, commit: str) -> float:
    return data.series.lineage.estimated_value(commit)


def _lines(data: ReportData, children: dict[int, list[Trial]]) -> Iterator[str]:
    on_path = _path(data)
    # Each entry has a trial, the indentation that it inherits, and whether it is the last of its siblings.
    to_draw = [(trial, "", trial is children[BASELINE][-1]) for trial in reversed(children[BASELINE])]
    while to_draw:
        trial, indent, is_last = to_draw.pop()
        mark = "* " if trial.number in on_path else ""
        outcome = "dropped" if trial.number in data.series.lineage.drops else trial.reason
        value = data.metric.show(_value(data, trial.commit or ""))
        branch, below = ("└─", "  ") if is_last else ("├─", "│ ")
        label = f"{mark}{trial.number}: {value} ({outcome}) {one_line(trial.hypothesis, 60)}"
        yield f"{indent[-MAX_INDENT:]}{branch} {label}"
        own = children[trial.number]
        to_draw += [(child, f"{indent}{below} ", child is own[-1]) for child in reversed(own)]
