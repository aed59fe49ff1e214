"""All that a report is about, gathered once: the ledger, the raw measurements and the diffs."""

import math
from functools import cached_property

import pandas as pd

from referee.core.evaluator.metric import ChosenMetric
from referee.core.ledger import frames
from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.model.values import Evidence
from referee.core.report.diffs import Diff, Span, read_diffs

MOST_DETAILED = 200
"""Trials whose diff and output are shown."""
LABELS = {"tuning": "tuning", "held_out": "held-out", "tuning_solo": "tuning, solo", "held_out_solo": "held-out, solo"}


class ReportData:
    def __init__(self, series: Series) -> None:
        self.series, self.config = series, series.config
        self.verification = series.verification if series.status != "running" else None
        self.improved = series.status == "improved"
        self.measurements = frames.measurements(series)
        self.commit = (self.verification and self.verification.commit) or series.best
        """What is described: the commit that was verified, whatever came of it, else the best."""
        self.side = "result" if self.improved else "candidate"

    @property
    def metric(self) -> ChosenMetric:
        """Only for a series that has its baseline, as any with a trial does."""
        assert self.series.baseline
        return self.series.baseline.metric

    @property
    def claims(self) -> dict[str, Evidence]:
        """What the deciding verification measured."""
        found = self.verification
        named = {"tuning": found.tuning, "held_out": found.held_out, "tuning_solo": found.solo} if found else {}
        return {name: evidence for name, evidence in named.items() if evidence}

    @cached_property
    def detailed(self) -> list[Trial]:
        """The keeps first, then the latest."""
        ranked = sorted(self.series.trials, key=lambda trial: (trial.decision == "keep", trial.number))
        return sorted(ranked[-MOST_DETAILED:], key=lambda trial: trial.number)

    @cached_property
    def diffs(self) -> dict[Span, Diff]:
        spans = [(trial.reference, trial.commit) for trial in self.detailed if trial.commit]
        return read_diffs(self.series.started.repository, [(self.series.base, self.commit), *spans])

    @property
    def diff(self) -> Diff | None:
        return self.diffs.get((self.series.base, self.commit))

    @cached_property
    def verified_runs(self) -> pd.DataFrame:
        """The paired runs of the deciding verification."""
        number = next((n for n, each in enumerate(self.series.verifications, 1) if each is self.verification), 0)
        return self.paired_runs("verification", number)

    def paired_runs(self, stage: str, number: int) -> pd.DataFrame:
        rows = self.measurements
        rows = rows[(rows.stage == stage) & (rows.number == number) & (rows.pair > 0) & rows.comparison.isin(LABELS)]
        # A comparison that gives up the shared core starts again from its first pair.
        rows = rows[rows.method == rows.groupby("comparison").method.transform("last")]
        return rows.drop_duplicates(["comparison", "workload", "pair", "side"], keep="last")

    def seeds(self, comparison: str) -> int:
        """How many the deciding verification drew, which is its pairs for each workload."""
        rows = self.verified_runs
        return int(rows[rows.comparison == comparison].seed.nunique())

    def gain(self, found: Evidence, value: float) -> float:
        """A ratio as a fraction gained; where there is no ratio, a difference as an amount gained."""
        change = value if found.ratio is None else value - 1
        return -change if self.metric.better == "lower" else change

    def estimate(self, found: Evidence) -> float | None:
        change = found.difference if found.ratio is None else found.ratio
        return None if change is None else self.gain(found, change)

    def bounds(self, found: Evidence) -> tuple[float, float] | None:
        """The least and the most gain."""
        if not found.interval or found.interval[0] == found.interval[1] or not all(map(math.isfinite, found.interval)):
            return None
        low, high = sorted(self.gain(found, each) for each in found.interval)
        return low, high

    def _amount(self, found: Evidence, gain: float) -> str:
        size = abs(gain)
        if found.ratio is not None:
            return f"{size:.1%}"
        return self.metric.show(round(size) if size >= 1000 else float(f"{size:.4g}"))

    def _worded(self, found: Evidence, gain: float) -> str:
        return f"{self._amount(found, gain)} {'better' if gain > 0 else 'worse'}" if gain else "no change"

    def change(self, found: Evidence) -> str:
        """`33.0% better`, or `0.4 worse` where there is no ratio."""
        gain = self.estimate(found)
        return "not measured" if gain is None else self._worded(found, gain)

    def interval(self, found: Evidence) -> str:
        """`31.0% to 35.2% better`, `1.0% worse to 4.0% better`, or nothing."""
        if not (bounds := self.bounds(found)):
            return ""
        near, far = sorted(bounds, key=abs)
        if near * far > 0:
            return f"{self._amount(found, near)} to {self._worded(found, far)}"
        return " to ".join(self._worded(found, each) for each in bounds)


def lines(added: int, removed: int) -> str:
    return f"+{added:,} −{removed:,}"
