"""The building blocks of charts: axes, and the marks that `page.html.j2` writes out as SVG.

Horizontal positions are percentages and vertical ones are pixels, so a chart fits any width and its text keeps
its size.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from referee.core.evaluator.metric import ChosenMetric

MAX_PLOTS = 6


@dataclass(frozen=True)
class Mark:
    """One SVG element."""

    tag: str
    attributes: dict[str, str | float]
    text: str = ""
    tooltip: str = ""
    link: str = ""


class Axis:
    """Maps values to positions from `start` to `end`. A value outside its range lands on the edge."""

    def __init__(self, values: Iterable[float], start: float, end: float) -> None:
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        low, high = min(finite), max(finite)
        extent = high - low
        if extent <= 1e-9 * abs(high):  # The values are all the same.
            extent = abs(high) or 1
        margin = 0.08 * extent
        self.low = max(low - margin, 0) if low > 0 else low - margin
        self.high = high + margin
        self.start = start
        self.end = end

    def __call__(self, value: float) -> float:
        fraction = (value - self.low) / (self.high - self.low)
        return self.start + (self.end - self.start) * min(max(fraction, 0), 1)

    def covers(self, value: float) -> bool:
        return self.low <= value <= self.high

    def ticks(self, max_steps: int = 5, min_step: float = 0) -> list[float]:
        """Choose round values to label, 1, 2 or 5 times a power of ten apart."""
        rough_step = max((self.high - self.low) / max_steps, min_step)
        power = 10 ** math.floor(math.log10(rough_step))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough_step)
        return [count * step for count in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


@dataclass
class Plot:
    """One drawing area. The `style` of each mark is its CSS class."""

    title: str
    height: int
    gutter: int = 0
    """This many pixels on the left are kept free for the axis' labels."""
    marks: list[Mark] = field(default_factory=list)

    def line(self, style: str, x1: float, y1: float, x2: float, y2: float) -> None:
        ends: dict[str, str | float] = {"x1": f"{x1:.2f}%", "y1": round(y1, 1), "x2": f"{x2:.2f}%", "y2": round(y2, 1)}
        self.marks.append(Mark("line", ends | {"class": style}))

    def dot(self, style: str, x: float, y: float, radius: float, tooltip: str, link: str = "") -> None:
        attributes: dict[str, str | float] = {"class": style, "cx": f"{x:.2f}%", "cy": round(y, 1), "r": radius}
        self.marks.append(Mark("circle", attributes, tooltip=tooltip, link=link))

    def label(self, style: str, x: float, y: float, text: str, shift: int = 0) -> None:
        self.marks.append(Mark("text", {"class": style, "x": f"{x:.2f}%", "y": round(y, 1), "dx": shift}, text))

    def grid(self, y: Axis, metric: ChosenMetric) -> None:
        """Draw a labelled horizontal line at each tick of the axis."""
        for tick in y.ticks():
            text = metric.show(tick)
            self.line("grid", 0, y(tick), 100, y(tick))
            self.label("end", 0, y(tick) + 4, text, shift=-8)
            self.gutter = max(self.gutter, 12 + 8 * len(text))


@dataclass(frozen=True)
class Figure:
    """One or more plots that share a title, a legend and a caption."""

    name: str
    title: str
    caption: str
    legend: dict[str, str]
    """The legend maps each style of mark to its meaning."""
    plots: list[Plot]
