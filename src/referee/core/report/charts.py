"""A series' charts: progress by trial, the verified gain, where the time went, and the raw pairs of runs."""

import math
from dataclasses import dataclass

from referee.core.ledger.records import Trial
from referee.core.methods.pairing import reporting
from referee.core.model.text import counted
from referee.core.model.values import Evidence
from referee.core.report import evidence_sections, search_tree, time_spent, trade_offs
from referee.core.report.plotting import MAX_PLOTS, Axis, Figure, Plot
from referee.core.report.report_data import COMPARISON_LABELS, ReportData

MAX_PAIRS = 150
MAX_POINTS = 1000
_UNMEASURED_Y = 222.0
"""Trials that have no value are drawn at this height, below the axis."""


def figures(data: ReportData) -> list[Figure]:
    """Draw the charts for which the series has data."""
    if not data.series.trials:
        return []
    drawn = (
        _progress_figure(data),
        _verified_gain_figure(data),
        time_spent.figure(data),
        search_tree.figure(data),
        trade_offs.figure(data),
        _pairs_figure(data),
    )
    return [figure for figure in drawn if figure]


@dataclass(frozen=True)
class _TrialPoint:
    trial: Trial
    value: float | None
    interval: list[float]
    best_after: float


def _trial_points(data: ReportData, baseline_value: float) -> list[_TrialPoint]:
    points = []
    best = baseline_value
    for trial in data.series.trials:
        if trial.before is None or trial.after is None:
            points.append(_TrialPoint(trial, None, [], best))
            continue
        origin, value = reporting.chart_position(trial, best)
        interval = [_apply_change(trial, origin, bound) for bound in trial.interval or ()]
        if trial.reason == "gain":
            best = value
        points.append(_TrialPoint(trial, value, interval, best))
    return points


def _apply_change(evidence: Evidence, value: float, ratio_or_difference: float) -> float:
    return value + ratio_or_difference if evidence.ratio is None else value * ratio_or_difference


def _progress_figure(data: ReportData) -> Figure:
    assert data.series.baseline
    metric = data.metric
    baseline_value = data.series.baseline.summary.median
    points = _trial_points(data, baseline_value)
    y = _progress_axis(data, points, baseline_value)
    x = Axis([0, len(points)], 0, 100)
    x.low, x.high = -0.03 * len(points), 1.03 * len(points)

    plot = Plot("", height=246)
    plot.grid(y, metric)
    for tick in x.ticks(8, min_step=1):
        plot.label("middle", x(tick), 240, f"{tick:.0f}" if tick else "base")
    legend = {"keep": "kept", "discard": "discarded"}
    if any(point.value is None for point in points):
        plot.line("zero", 0, 208, 100, 208)
        plot.label("end", 0, _UNMEASURED_Y + 4, "no value", shift=-8)
        plot.gutter = max(plot.gutter, 76)
    if metric.target and y.covers(metric.target[1]):
        plot.line("limit", 0, y(metric.target[1]), 100, y(metric.target[1]))
        legend["limit"] = "target"
    _draw_best_so_far(plot, x, y, points, baseline_value)
    plot.dot("reference", x(0), y(baseline_value), _keep_radius(points), f"baseline: {metric.show(baseline_value)}")
    legend |= _draw_trials(plot, x, y, points, data)
    return Figure("progress", "Progress by trial", _progress_caption(data), legend, [plot])


def _progress_axis(data: ReportData, points: list[_TrialPoint], baseline_value: float) -> Axis:
    bests = [baseline_value, *(point.best_after for point in points)]
    others = []
    for point in points:
        if point.value is not None:
            others += [point.value, *point.interval]
    if data.metric.target:
        others.append(data.metric.target[1])
    # Values far from the bests are left off the scale, so that one wild discard does not flatten the chart.
    reach = max(max(bests) - min(bests), 0.5 * abs(baseline_value)) or math.inf
    low, high = min(bests) - reach, max(bests) + reach
    return Axis([*bests, *(value for value in others if low <= value <= high)], 196, 8)


def _discard_radius(points: list[_TrialPoint]) -> float:
    if len(points) <= 30:
        return 5
    return 3 if len(points) <= 100 else 2.2


def _keep_radius(points: list[_TrialPoint]) -> float:
    return max(_discard_radius(points), 4)


def _draw_best_so_far(plot: Plot, x: Axis, y: Axis, points: list[_TrialPoint], baseline_value: float) -> None:
    gains = [point for point in points if point.trial.reason == "gain"]
    left, level = x(0), y(baseline_value)
    for point in sorted(gains, key=lambda point: point.trial.number):
        right, next_level = x(point.trial.number), y(point.best_after)
        plot.line("best", left, level, right, level)
        plot.line("best", right, level, right, next_level)
        left, level = right, next_level
    plot.line("best", left, level, 100, level)


def _draw_trials(plot: Plot, x: Axis, y: Axis, points: list[_TrialPoint], data: ReportData) -> dict[str, str]:
    """Draw a dot for each trial, and return the legend's entries for any special styles that were used."""
    legend = {}
    linked = {trial.number for trial in data.detailed_trials}
    dropped = data.series.lineage.drops
    keeps_last = sorted(points, key=lambda point: point.trial.decision == "keep")
    for point in keeps_last[-MAX_POINTS:]:
        trial = point.trial
        position = x(trial.number)
        style = str(trial.decision)
        if point.value is None:
            height = _UNMEASURED_Y
            style = "failed"
            legend[style] = "not measured"
        else:
            height = y(point.value)
            if not y.covers(point.value):
                style = "beyond"
                legend[style] = "off the scale"
            elif point.interval:
                plot.line(f"range {style}", position, y(point.interval[0]), position, y(point.interval[1]))
            if trial.number in dropped and trial.decision == "keep":
                style = "dropped"
                legend[style] = "kept, then dropped"
        radius = _keep_radius(points) if trial.decision == "keep" else _discard_radius(points)
        tooltip = f"{trial.number}. {trial.hypothesis[:100]}: {trial.reason}, {data.describe_change(trial)}"
        link = f"trial-{trial.number}" if trial.number in linked else ""
        plot.dot(style, position, height, radius, tooltip, link)
    return legend


def _progress_caption(data: ReportData) -> str:
    line = reporting.chart_caption(data.series.method, data.config.metric)
    return f"{data.metric.name}, {data.metric.better} is better. {line}"


def _verified_gain_figure(data: ReportData) -> Figure | None:
    verified, metric = data.verified_evidence, data.metric
    # Ratios and differences cannot share an axis. If there are both, only the differences are drawn.
    in_ratios = all(evidence.ratio is not None for evidence in verified.values())
    bars = {}
    for comparison, evidence in verified.items():
        gain = data.estimated_gain(evidence)
        if gain is not None and (evidence.ratio is not None) == in_ratios:
            low, high = data.gain_interval(evidence) or (gain, gain)
            bars[comparison] = (low, gain, high)
    if not bars:
        return None

    min_gain_fits_axis = metric.amount != in_ratios
    min_gain = metric.least_gain if min_gain_fits_axis else 0
    x = Axis([0, min_gain, *(value for bar in bars.values() for value in bar)], 0, 100)
    row_height = 92 if len(bars) == 2 else 72
    bottom = row_height * len(bars) + 4
    plot = Plot("", height=bottom + 22)
    for tick in x.ticks():
        plot.label("middle", x(tick), bottom + 16, f"{tick * 100:.6g}%" if in_ratios else metric.show(tick))
    style = "keep" if data.improved else "discard"
    for row, (comparison, (low, gain, high)) in enumerate(bars.items()):
        height = row_height * (row + 0.65)
        change = data.describe_change(verified[comparison])
        plot.line("grid", 0, height, 100, height)
        plot.line("zero", x(0), height - 10, x(0), height + 10)
        if min_gain:
            plot.line("limit", x(min_gain), height - 10, x(min_gain), height + 10)
        plot.label("strong", 0, height - 19, COMPARISON_LABELS[comparison])
        plot.label("strong end", 100, height - 19, change)
        plot.line(f"range wide {style}", x(low), height, x(high), height)
        plot.dot(style, x(gain), height, 5, data.describe_interval(verified[comparison]) or change)

    title = "Tuning beside held-out" if "held_out" in bars else "The gain in verification"
    legend = {"zero": "no change"}
    if min_gain:
        legend["limit"] = "least gain worth keeping"
    caption = "The gain on verification's fresh runs, with its 95% confidence interval."
    return Figure("claims", title, caption, legend, [plot])


def _pairs_figure(data: ReportData) -> Figure | None:
    runs = data.verified_runs
    source = "verification"
    legend = {"reference": "baseline", "candidate": data.commit_label}
    if runs.empty and data.series.gains:
        latest_gain = data.series.gains[-1]
        runs = data.paired_runs("trial", latest_gain.number)
        source = f"trial {latest_gain.number}"
        legend = {"reference": "the best before it", "candidate": "candidate"}

    plots = []
    groups = runs.groupby(["comparison", "workload"], sort=False)
    for (comparison, workload), group in list(groups)[:MAX_PLOTS]:
        by_side = group.pivot(index="pair", columns="side", values="value")
        pairs = by_side.reindex(columns=["reference", "candidate"]).dropna().to_numpy().tolist()
        if pairs:
            plots.append(_pairs_plot(data, evidence_sections.workload_title(str(comparison), str(workload)), pairs))
    if not plots:
        return None

    method = data.series.method
    caption = f"The runs of {source}, in order. A line joins two runs with the same seed."
    if method.clock_name and (runs.method == method.kind).any():
        caption += f" Paired runs give {method.value_name(data.metric)}."
    if len(groups) > MAX_PLOTS:
        caption += f" These are {MAX_PLOTS} of {len(groups)} workloads."
    return Figure("pairs", "The raw pairs", caption, legend, plots)


def _pairs_plot(data: ReportData, title: str, pairs: list[list[float]]) -> Plot:
    shown = pairs[:MAX_PAIRS]
    count = counted(len(pairs), "pair") if len(shown) == len(pairs) else f"{len(shown)} of {len(pairs):,} pairs"
    plot = Plot(f"{title} · {count}", height=132)
    y = Axis((value for pair in shown for value in pair), 126, 6)
    radius = 3.5 if len(shown) <= 20 else 2.2
    plot.grid(y, data.metric)
    for index, (reference, candidate) in enumerate(shown):
        position = 100 * (index + 0.5) / len(shown)
        plot.line("pair", position, y(reference), position, y(candidate))
        for side, value in (("reference", reference), ("candidate", candidate)):
            plot.dot(side, position, y(value), radius, f"pair {index + 1}: {data.metric.show(value)}")
    return plot
