"""The candidates that gain on one objective and lose on another, and that nothing else beats on them all."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from referee.core.evaluator.metric import ChosenMetric
from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.model.values import ObjectiveEvidence
from referee.core.report.document import Code, Line, Paragraph, Section, Table
from referee.core.report.plotting import MAX_PLOTS, Axis, Figure, Plot

if TYPE_CHECKING:
    from referee.core.report.report_data import ReportData

MAX_ROWS = 50
Values = tuple[float, ...]


@dataclass(frozen=True)
class Point:
    """A commit's estimated value on every objective. The baseline has no trial."""

    trial: Trial | None
    values: Values


def undominated(series: Series) -> list[Point]:
    """Return the trade-offs on the Pareto front."""
    points = _points(series)
    if not points:
        return []
    metrics = _metrics(series)

    def dominates(one: Point, other: Point) -> bool:
        leads = list(map(_lead, metrics, one.values, other.values))
        return min(leads) >= 0 and max(leads) > 0

    trade_offs = [point for point in points if point.trial and point.trial.is_trade_off]
    return [point for point in trade_offs if not any(dominates(other, point) for other in points)]


def _lead(metric: ChosenMetric, value: float, other: float) -> float:
    """Return how much better a value is than another. Less than min_gain may be noise, and counts as nothing."""
    if abs(value - other) <= metric.least_change(other):
        return 0.0
    return value - other if metric.better == "higher" else other - value


def section(data: "ReportData") -> Section:
    """Tabulate the trade-offs, below the baseline and the best for comparison."""
    series = data.series
    front = undominated(series)
    if not front:
        return Section("Trade-offs", [])
    metrics, points = _metrics(series), _points(series)
    kept = [point for point in points if point.trial and point.trial.decision == "keep"]
    rows: list[list[Line]] = []
    for point in [points[0], *kept[-1:], *front[:MAX_ROWS]]:
        values = [metric.show(value) for metric, value in zip(metrics, point.values, strict=True)]
        if point.trial:
            label = f"{point.trial.number}, kept" if point.trial.decision == "keep" else str(point.trial.number)
            rows.append([label, Code((point.trial.commit or "")[:10]), *values, point.trial.hypothesis])
        else:
            rows.append(["baseline", Code(series.base[:10]), *values, ""])
    intro = (
        "These trials gain on one objective and lose on another, and no other candidate is as good on them all. "
        "None was kept, because that choice is yours. They passed the checks, but had neither the guards of a keep "
        "nor verification, and their values are the trials' estimates."
    )
    if len(front) > MAX_ROWS:
        intro += f" These are the first {MAX_ROWS} of {len(front):,}."
    columns = ("Trial", "Commit", *(metric.name for metric in metrics), "Hypothesis")
    advice = ("Each commit stays reachable as ", Code(f"refs/referee/{series.id}/trial-N"), ".")
    return Section("Trade-offs", [Paragraph(intro), Table(columns, rows), Paragraph(advice)])


def figure(data: "ReportData") -> Figure | None:
    """Plot each further objective against the metric."""
    points = _points(data.series)
    if len(points) < 2:
        return None
    metrics, front = _metrics(data.series), undominated(data.series)
    plots = [_plot(metrics, index, points, front) for index in range(1, len(metrics))[:MAX_PLOTS]]
    legend = {"reference": "baseline", "keep": "kept", "candidate": "trade-off", "beyond": "dominated trade-off"}
    caption = f"Across: {metrics[0].name}, {metrics[0].better} is better. The values are the trials' estimates."
    return Figure("objectives", "The objectives", caption, legend, plots)


def _plot(metrics: list[ChosenMetric], index: int, points: list[Point], front: list[Point]) -> Plot:
    across, up = metrics[0], metrics[index]
    x = Axis((point.values[0] for point in points), 0, 100)
    y = Axis((point.values[index] for point in points), 206, 14)
    plot = Plot(f"{up.name}, {up.better} is better", height=236)
    plot.grid(y, up)
    for tick in x.ticks():
        plot.label("middle", x(tick), 230, across.show(tick))
    for point in points:
        left, top = x(point.values[0]), y(point.values[index])
        tooltip = f"{across.show(point.values[0])}, {up.show(point.values[index])}"
        if not point.trial:
            plot.dot("reference", left, top, 5, f"baseline: {tooltip}")
            continue
        style = "candidate" if point in front else "beyond"
        if point.trial.decision == "keep":
            style = "keep"
        plot.dot(style, left, top, 5, f"trial {point.trial.number}: {tooltip}", f"trial-{point.trial.number}")
        plot.label("strong", left, top + 4, str(point.trial.number), shift=9)
    return plot


def _metrics(series: Series) -> list[ChosenMetric]:
    assert series.baseline
    return [series.baseline.metric, *(objective.metric for objective in series.baseline.also)]


def _moved(value: float, change: ObjectiveEvidence) -> float:
    moved = value + change.after - change.before if change.ratio is None else value * change.ratio
    return float(f"{moved:.11g}")  # A count should stay whole, although its ratio was rounded.


def _points(series: Series) -> list[Point]:
    """Return the baseline, the keeps that were not dropped, and the trade-offs.

    Each is placed by its change from the best of its time, since a host's speed drifts.
    """
    if not (series.baseline and series.baseline.also):
        return []
    start = (series.baseline.summary.median, *(objective.value for objective in series.baseline.also))
    points, by_commit = [Point(None, start)], {series.base: start}
    for trial in series.trials:
        if not trial.commit or len(trial.objectives) != len(start):
            continue
        origin = by_commit.get(trial.against or trial.reference)
        if origin is None:  # The best was rebuilt after a drop.
            best = series.lineage.estimated_value(trial.against or trial.reference)
            origin = (best, *(objective.before for objective in trial.objectives[1:]))
        by_commit[trial.commit] = tuple(map(_moved, origin, trial.objectives))
        is_intact = series.lineage.drops.keys().isdisjoint(step.number for step in series.lineage.path(trial.commit))
        if is_intact and (trial.decision == "keep" or trial.is_trade_off):
            points.append(Point(trial, by_commit[trial.commit]))
    return points
