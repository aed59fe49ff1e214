"""A report's charts, as marks that `page.html.j2` writes out in SVG.

Across is in percent and down in pixels, so that a chart fits any width while its text keeps its size.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from referee.core import methods
from referee.core.evaluator.metric import ChosenMetric
from referee.core.ledger.records import Trial
from referee.core.model.text import counted
from referee.core.model.values import Evidence
from referee.core.report import change_sections, evidence_sections
from referee.core.report.report_data import LABELS, ReportData

MOST_PANELS = 6
MOST_PAIRS = 150
MOST_POINTS = 1000


@dataclass(frozen=True)
class Mark:
    tag: str
    attributes: dict[str, str | float]
    text: str = ""
    tip: str = ""
    link: str = ""


@dataclass
class Plot:
    title: str
    height: int
    gutter: int = 0
    """Pixels on the left, for the axis' labels."""
    marks: list[Mark] = field(default_factory=list)

    def line(self, style: str, x1: float, y1: float, x2: float, y2: float) -> None:
        ends: dict[str, str | float] = {"x1": f"{x1:.2f}%", "y1": round(y1, 1), "x2": f"{x2:.2f}%", "y2": round(y2, 1)}
        self.marks.append(Mark("line", ends | {"class": style}))

    def dot(self, style: str, x: float, y: float, radius: float, tip: str, link: str = "") -> None:
        at: dict[str, str | float] = {"class": style, "cx": f"{x:.2f}%", "cy": round(y, 1), "r": radius}
        self.marks.append(Mark("circle", at, tip=tip, link=link))

    def label(self, style: str, x: float, y: float, text: str, shift: int = 0) -> None:
        self.marks.append(Mark("text", {"class": style, "x": f"{x:.2f}%", "y": round(y, 1), "dx": shift}, text))


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str
    legend: dict[str, str]
    """What each style of mark means."""
    plots: list[Plot]


class Axis:
    """Maps values onto the stretch from `start` to `end`. One beyond it lands on the edge."""

    def __init__(self, values: Iterable[float], start: float, end: float) -> None:
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        low, high = min(finite), max(finite)
        margin = 0.08 * (high - low if high - low > 1e-9 * abs(high) else abs(high) or 1)
        self.low, self.high = max(low - margin, 0) if low > 0 else low - margin, high + margin
        self.start, self.end = start, end

    def __call__(self, value: float) -> float:
        return self.start + (self.end - self.start) * min(max((value - self.low) / (self.high - self.low), 0), 1)

    def ticks(self, most: int = 5, least_step: float = 0) -> list[float]:
        rough = max((self.high - self.low) / most, least_step)
        power = 10 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
        return [count * step for count in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


def figures(subject: ReportData) -> list[Figure]:
    drawn = (draw(subject) for draw in (_progress, _claims, _pairs)) if subject.series.trials else ()
    return [figure for figure in drawn if figure]


def grid(plot: Plot, y: Axis, metric: ChosenMetric) -> None:
    for tick in y.ticks():
        plot.line("grid", 0, y(tick), 100, y(tick))
        text = metric.show(tick)
        plot.label("end", 0, y(tick) + 4, text, -8)
        plot.gutter = max(plot.gutter, 12 + 8 * len(text))


@dataclass(frozen=True)
class _Point:
    trial: Trial
    value: float | None
    interval: tuple[float, ...]
    best: float
    """After this trial."""


def _points(subject: ReportData, best: float) -> list[_Point]:
    """A host's speed drifts between trials, so each is placed by its ratio to the best, not by its raw value."""
    points = []
    for trial in subject.series.trials:
        if trial.before is None or trial.after is None:
            value, interval = None, list[float]()
        elif trial.method and not methods.named(trial.method).sequential:
            value = trial.after
            interval = [_moved(trial, trial.before, end) for end in trial.interval or ()]
        else:
            value = _moved(trial, best, trial.after - trial.before if trial.ratio is None else trial.ratio)
            interval = [_moved(trial, best, end) for end in trial.interval or ()]
        best = value if trial.reason == "gain" and value is not None else best
        points.append(_Point(trial, value, tuple(interval), best))
    return points


def _moved(found: Evidence, start: float, by: float) -> float:
    return start + by if found.ratio is None else start * by


def _progress(subject: ReportData) -> Figure:
    assert subject.series.baseline
    metric, start = subject.metric, subject.series.baseline.summary.median
    points = _points(subject, start)
    levels = [start, *(point.best for point in points)]
    # One wild discard must not flatten all else.
    reach = max(max(levels) - min(levels), 0.5 * abs(start)) or math.inf
    seen = [value for point in points if point.value is not None for value in (point.value, *point.interval)]
    seen += [metric.target[1]] if metric.target else []
    y = Axis([*levels, *(each for each in seen if min(levels) - reach <= each <= max(levels) + reach)], 196, 8)
    x, plot = Axis([0, len(points)], 0, 100), Plot("", 246)
    x.low, x.high = -0.03 * len(points), 1.03 * len(points)
    radius = 5 if len(points) <= 30 else 3 if len(points) <= 100 else 2.2
    grid(plot, y, subject.metric)
    for tick in x.ticks(8, least_step=1):
        plot.label("middle", x(tick), 240, f"{tick:.0f}" if tick else "base")
    legend = {"keep": "kept", "discard": "discarded"}
    if any(point.value is None for point in points):
        plot.line("zero", 0, 208, 100, 208)
        plot.label("end", 0, 226, "no value", -8)
        plot.gutter = max(plot.gutter, 76)
    if metric.target and y.low <= metric.target[1] <= y.high:
        plot.line("limit", 0, y(metric.target[1]), 100, y(metric.target[1]))
        legend["limit"] = "target"
    since, level = 0, start
    for point in sorted((each for each in points if each.trial.reason == "gain"), key=lambda each: each.trial.number):
        plot.line("best", x(since), y(level), x(point.trial.number), y(level))
        plot.line("best", x(point.trial.number), y(level), x(point.trial.number), y(point.best))
        since, level = point.trial.number, point.best
    plot.line("best", x(since), y(level), 100, y(level))
    plot.dot("reference", x(0), y(start), max(radius, 4), f"baseline: {metric.show(start)}")
    linked = {trial.number for trial in subject.detailed}
    dropped = {number for number, each in change_sections.contributions(subject).items() if each.dropped}
    for point in sorted(points, key=lambda each: each.trial.decision == "keep")[-MOST_POINTS:]:
        trial, at = point.trial, x(point.trial.number)
        tip = f"{trial.number}. {trial.hypothesis[:100]}: {trial.reason}, {subject.change(trial)}"
        style, height = str(trial.decision), 222.0
        if point.value is None:
            style, legend["failed"] = "failed", "not measured"
        else:
            height = y(point.value)
            if not y.low <= point.value <= y.high:
                style, legend["beyond"] = "beyond", "off the scale"
            elif point.interval:
                plot.line(f"range {style}", at, y(point.interval[0]), at, y(point.interval[1]))
            if trial.number in dropped:
                style, legend["dropped"] = "dropped", "kept, then dropped"
        link = f"trial-{trial.number}" if trial.number in linked else ""
        plot.dot(style, at, height, max(radius, 4) if trial.decision == "keep" else radius, tip, link)
    caption = f"{metric.name}, {metric.better} is better. The line is the best so far"
    if not subject.series.method.noiseless:
        caption += (
            f", and a bar spans a trial's {subject.config.metric.confidence * 100:g}% bounds, if it ran long enough"
        )
    if subject.series.method.sequential:
        caption += ". Each trial is placed by its measured change from the best"
    return Figure("progress", "Progress by trial", f"{caption}.", legend, [plot])


def _claims(subject: ReportData) -> Figure | None:
    claims, metric = subject.claims, subject.metric
    relative = all(found.ratio is not None for found in claims.values())
    # Ratios and differences cannot share an axis.
    rows = {
        name: (gain, subject.bounds(found) or (gain, gain))
        for name, found in claims.items()
        if (gain := subject.estimate(found)) is not None and (found.ratio is not None) == relative
    }
    if not rows:
        return None
    least = metric.least_gain if metric.amount != relative else 0
    x = Axis([0, least, *(end for gain, ends in rows.values() for end in (gain, *ends))], 0, 100)
    pitch = 72 if len(rows) != 2 else 92
    bottom = pitch * len(rows) + 4
    plot = Plot("", bottom + 22)
    for tick in x.ticks():
        plot.label("middle", x(tick), bottom + 16, f"{tick * 100:.6g}%" if relative else metric.show(tick))
    for row, (name, (gain, (low, high))) in enumerate(rows.items()):
        height, style = pitch * (row + 0.65), "keep" if subject.improved else "discard"
        plot.line("grid", 0, height, 100, height)
        plot.line("zero", x(0), height - 10, x(0), height + 10)
        if least:
            plot.line("limit", x(least), height - 10, x(least), height + 10)
        plot.label("strong", 0, height - 19, LABELS[name])
        plot.label("strong end", 100, height - 19, subject.change(claims[name]))
        plot.line(f"range wide {style}", x(low), height, x(high), height)
        plot.dot(style, x(gain), height, 5, subject.interval(claims[name]) or subject.change(claims[name]))
    title = "Tuning beside held-out" if "held_out" in rows else "The gain in verification"
    legend = {"zero": "no change"} | ({"limit": "least gain worth keeping"} if least else {})
    return Figure("claims", title, "The gain on verification's fresh runs, with its 95% bounds.", legend, [plot])


def _pairs(subject: ReportData) -> Figure | None:
    runs, gains = subject.verified_runs, subject.series.gains
    source, legend = "verification", {"reference": "baseline", "candidate": subject.side}
    if runs.empty and gains:
        runs = subject.paired_runs("trial", gains[-1].number)
        source, legend = f"trial {gains[-1].number}", {"reference": "the best before it", "candidate": "candidate"}
    method = subject.series.method
    plots, groups = [], runs.groupby(["comparison", "workload"], sort=False)
    for (comparison, workload), group in list(groups)[:MOST_PANELS]:
        sides = group.pivot(index="pair", columns="side", values="value").reindex(columns=list(legend)).dropna()
        pairs = sides.to_numpy().tolist()[:MOST_PAIRS]
        count = counted(len(sides), "pair") if len(pairs) == len(sides) else f"{len(pairs)} of {len(sides):,} pairs"
        plot = Plot(f"{evidence_sections.title(str(comparison), str(workload))} · {count}", 132)
        y, radius = Axis((value for pair in pairs for value in pair), 126, 6), 3.5 if len(pairs) <= 20 else 2.2
        grid(plot, y, subject.metric)
        for index, pair in enumerate(pairs):
            at = 100 * (index + 0.5) / len(pairs)
            plot.line("pair", at, y(pair[0]), at, y(pair[1]))
            for side, value in zip(legend, pair, strict=True):
                plot.dot(side, at, y(value), radius, f"pair {index + 1}: {subject.metric.show(value)}")
        plots += [plot] if pairs else []
    caption = f"The runs of {source}, in order. A line joins two runs with the same seed."
    caption += f" Paired runs give {method.value_name(subject.metric)}." * bool(
        method.shares_core and (runs.method == method.kind).any()
    )
    caption += f" These are {MOST_PANELS} of {len(groups)} workloads." * (len(groups) > MOST_PANELS)
    return Figure("pairs", "The raw pairs", caption, legend, plots) if plots else None
