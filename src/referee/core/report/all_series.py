"""The overview of all of a repository's series: a table, and charts over time."""

import math
from collections.abc import Collection

from referee.configs.units import format_duration
from referee.core.ledger.series import Series
from referee.core.ledger.spending import spent
from referee.core.model.text import counted, one_line
from referee.core.report import wording
from referee.core.report.document import Code, Document, Line, Section, Table
from referee.core.report.plotting import MAX_PLOTS, Axis, Figure, Plot

COLUMNS = ("Series", "Outcome", "Metric", "Merged", "Trials", "Time", "Cost")
MAX_DATE_LABELS = 6


def document(history: list[Series], merged_ids: Collection[str]) -> Document:
    """Tabulate the series, which are given oldest first."""
    improved = sum(series.status == "improved" for series in history)
    table = Table(COLUMNS, [_row(series, series.id in merged_ids) for series in reversed(history)])
    return Document(
        series="all",
        headline=f"{len(history):,} series: {improved} improved, {len(merged_ids)} merged",
        goal="",
        answers=[],
        warnings=[],
        steps=[],
        sections=[Section("Latest first", [table])],
    )


def _row(series: Series, is_merged: bool) -> list[Line]:
    outcome = wording.short_outcome(series)
    if series.error:
        outcome += f": {one_line(series.error, 100)}"
    values, merged = "", "–"
    if series.baseline:
        metric = series.baseline.metric
        before, after = map(metric.show, series.values)
        values = f"{metric.name} {before}"
        if series.status == "improved":
            values += f" → {after}"
            merged = "yes" if is_merged else "no"
    usage = spent(series)
    cost = "unknown" if usage.unknown_cost else f"${usage.cost:.2f}"
    return [Code(series.id), outcome, values, merged, str(len(series.trials)), format_duration(series.elapsed), cost]


def figures(history: list[Series]) -> list[Figure]:
    """Draw one chart for each metric of each repository."""
    groups: dict[object, list[Series]] = {}
    for series in history:
        if series.baseline:
            commands = tuple(series.config.metric.workloads().values())
            groups.setdefault((series.started.repository, series.baseline.metric.name, commands), []).append(series)
    return [_figure_over_time(group) for group in list(groups.values())[-MAX_PLOTS:]]


def _figure_over_time(group: list[Series]) -> Figure:
    assert group[0].baseline
    metric = group[0].baseline.metric
    plot = Plot("", height=230)
    y = Axis((value for series in group for value in series.values if value is not None), 200, 8)
    plot.grid(y, metric)
    label_interval = math.ceil(len(group) / MAX_DATE_LABELS)
    for index, series in enumerate(group):
        position = 100 * (index + 0.5) / len(group)
        before, after = (value or 0.0 for value in series.values)
        if series.status == "improved":
            tooltip = f"{series.id}: {wording.short_outcome(series)}, to {metric.show(after)}"
            plot.line("range keep", position, y(before), position, y(after))
            plot.dot("keep", position, y(after), 5, tooltip)
        plot.dot("reference", position, y(before), 4, f"{series.id}: the baseline had {metric.show(before)}")
        if index % label_interval == 0:
            plot.label("middle", position, 224, f"{series.started.at.astimezone():%b %d %H:%M}")
    caption = f"{metric.better.capitalize()} is better. Times also move with the host's load from night to night."
    title = f"{metric.name} over {counted(len(group), 'night')}"
    return Figure("progress", title, caption, {"reference": "baseline", "keep": "confirmed result"}, [plot])
