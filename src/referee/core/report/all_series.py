"""A repository's series side by side."""

from collections.abc import Collection

from referee.configs.units import format_duration
from referee.core.ledger.series import Series
from referee.core.ledger.spending import spent
from referee.core.model.text import counted, one_line
from referee.core.report import charts, wording
from referee.core.report.document import Code, Document, Line, Section, Table

COLUMNS = ("Series", "Outcome", "Metric", "Merged", "Trials", "Time", "Cost")


def document(every: list[Series], merged: Collection[str]) -> Document:
    """`every` is oldest first, and `merged` holds the ids of those whose result is."""
    improved = sum(series.status == "improved" for series in every)
    table = Table(COLUMNS, [_row(series, series.id in merged) for series in reversed(every)])
    return Document(
        series="all",
        headline=f"{len(every):,} series: {improved} improved, {len(merged)} merged",
        goal="",
        answers=[],
        warnings=[],
        steps=[],
        sections=[Section("Latest first", [table])],
    )


def _row(series: Series, merged: bool) -> list[Line]:
    paid, improved, values = spent(series), series.status == "improved", ""
    if series.baseline:
        shown = map(series.baseline.metric.show, series.values[: 1 + improved])
        values = f"{series.baseline.metric.name} {' → '.join(shown)}"
    cost = "unknown" if paid.unknown_cost else f"${paid.cost:.2f}"
    outcome = wording.short_outcome(series) + (f": {one_line(series.error, 100)}" if series.error else "")
    state = ("yes" if merged else "no") if improved else "–"
    return [Code(series.id), outcome, values, state, str(len(series.trials)), format_duration(series.elapsed), cost]


def figures(every: list[Series]) -> list[charts.Figure]:
    """One for each metric of each repository."""
    groups: dict[object, list[Series]] = {}
    for series in every:
        if series.baseline:
            key = series.started.repository, series.baseline.metric.name, *series.config.metric.workloads().values()
            groups.setdefault(key, []).append(series)
    return [_over_time(group) for group in list(groups.values())[-charts.MOST_PANELS :]]


def _over_time(group: list[Series]) -> charts.Figure:
    assert group[0].baseline
    metric, plot = group[0].baseline.metric, charts.Plot("", 230)
    y = charts.Axis((value for series in group for value in series.values if value is not None), 200, 8)
    charts.grid(plot, y, metric)
    for number, series in enumerate(group):
        at, (before, after) = 100 * (number + 0.5) / len(group), (value or 0.0 for value in series.values)
        if series.status == "improved":
            plot.line("range keep", at, y(before), at, y(after))
            plot.dot("keep", at, y(after), 5, f"{series.id}: {wording.short_outcome(series)}, to {metric.show(after)}")
        plot.dot("reference", at, y(before), 4, f"{series.id}: the baseline had {metric.show(before)}")
        if number % -(-len(group) // 6) == 0:
            plot.label("middle", at, 224, f"{series.started.at.astimezone():%b %d %H:%M}")
    caption = f"{metric.better.capitalize()} is better. Times also move with the host's load from night to night."
    title = f"{metric.name} over {counted(len(group), 'night')}"
    return charts.Figure("progress", title, caption, {"reference": "baseline", "keep": "confirmed result"}, [plot])
