"""Where the time went, function by function, in the baseline and in the result: as a chart and as a table."""

from dataclasses import dataclass

from referee.core.ledger.folder import profile_file
from referee.core.model.profile import Profile, StoredProfile
from referee.core.model.text import one_line
from referee.core.report import summary
from referee.core.report.document import Code, Line, Paragraph, Section, Table
from referee.core.report.plotting import Figure, Plot
from referee.core.report.report_data import ReportData

TITLE = "Where the time went"
MAX_FUNCTIONS = 8
LEAST_SHARE = 0.01
_ROW_HEIGHT = 46
_LONGEST_BAR = 88
"""This percentage of the width leaves room for the bar's label."""
_TEXT_BAR_LENGTH = 20


@dataclass(frozen=True)
class _Part:
    name: str
    path: str
    before: float
    after: float


@dataclass(frozen=True)
class _Breakdown:
    parts: list[_Part]
    caption: str

    @property
    def largest(self) -> float:
        return max(max(part.before, part.after) for part in self.parts)


def figure(data: ReportData) -> Figure | None:
    breakdown = _breakdown(data)
    if not breakdown:
        return None
    plot = Plot("", height=_ROW_HEIGHT * len(breakdown.parts))
    for row, part in enumerate(breakdown.parts):
        top = row * _ROW_HEIGHT
        plot.label("strong", 0, top + 12, one_line(part.name, 48))
        for style, share, height in (("reference", part.before, top + 22), ("candidate", part.after, top + 33)):
            end = _LONGEST_BAR * share / breakdown.largest
            plot.line(f"bar {style}", 0, height, end, height)
            plot.label("", end, height + 4, f"{share:.0%}", shift=6)
    return Figure("time", TITLE, breakdown.caption, {"reference": "baseline", "candidate": "result"}, [plot])


def section(data: ReportData) -> Section:
    """Draw the bars as text, which a pull request can show too."""
    breakdown = _breakdown(data)
    if not breakdown:
        return Section(TITLE, [])

    def bar(share: float) -> str:
        blocks = "█" * round(_TEXT_BAR_LENGTH * share / breakdown.largest)
        return f"{blocks} {share:.0%}".strip()

    rows: list[list[Line]] = []
    for part in breakdown.parts:
        name, path = (Code(part.name), Code(part.path)) if part.path else (part.name, "")
        rows.append([name, path, bar(part.before), bar(part.after)])
    return Section(TITLE, [Table(("Function", "File", "Baseline", "Result"), rows), Paragraph(breakdown.caption)])


def _breakdown(data: ReportData) -> _Breakdown | None:
    if not data.improved:
        return None
    before, after = _profile(data, data.series.base), _profile(data, data.commit)
    if not (before and after):
        return None
    # A harness that repeats faster code more often has no CPU ratio, and its two profiles have no common scale.
    cpu_ratio = summary.resource_ratios(data).get("CPU time")
    if cpu_ratio:
        scale = "Both sides are in percent of the baseline's CPU time, by the ratio that verification measured."
    else:
        scale = "Each side is in percent of its own run, so a function that did not change can seem to grow."
    tools = " and ".join(dict.fromkeys((before.tool, after.tool)))
    caption = (
        f"Each function's own time on the tuning workloads, with the libraries that it calls, by {tools}. "
        f"{scale} A profile is a sample, and played no part in the verdict."
    )
    return _Breakdown(_parts(before, after, cpu_ratio or 1.0), caption)


def _parts(before: Profile, after: Profile, after_scale: float) -> list[_Part]:
    """List the functions that are largest on either side, and then the remainders, so that each side adds up."""
    old = {(function.name, function.path): function.own_share for function in before.functions}
    new = {(function.name, function.path): function.own_share * after_scale for function in after.functions}
    functions = [_Part(*key, old.get(key, 0.0), new.get(key, 0.0)) for key in old | new]
    functions.sort(key=lambda part: -max(part.before, part.after))
    listed = [part for part in functions[:MAX_FUNCTIONS] if max(part.before, part.after) >= LEAST_SHARE]
    other_editable = _Part(
        "other editable code",
        "",
        max(before.editable_share - sum(part.before for part in listed), 0),
        max(after.editable_share * after_scale - sum(part.after for part in listed), 0),
    )
    outside = _Part(
        "start-up and the harness",
        "",
        max(1 - before.editable_share, 0),
        max(1 - after.editable_share, 0) * after_scale,
    )
    return listed + [part for part in (other_editable, outside) if max(part.before, part.after) >= LEAST_SHARE]


def _profile(data: ReportData, commit: str) -> Profile | None:
    file = profile_file(data.series.directory, commit)
    if not file.is_file():
        return None
    return next(iter(StoredProfile.model_validate_json(file.read_bytes()).profiles), None)
