"""The data behind a report, gathered once: the ledger, the raw measurements and the diffs."""

import math
from functools import cached_property

import pandas as pd

from referee.core.evaluator.metric import ChosenMetric
from referee.core.ledger import frames
from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.model.values import Evidence
from referee.core.report.diffs import CommitPair, Diff, read_diffs

MAX_DETAILED_TRIALS = 200
"""At most this many trials have their diff and output shown."""
COMPARISON_LABELS = {
    "tuning": "tuning",
    "held_out": "held-out",
    "tuning_solo": "tuning, solo",
    "held_out_solo": "held-out, solo",
}


class ReportData:
    """One series as a report sees it, with helpers that put its measured changes into words."""

    def __init__(self, series: Series) -> None:
        self.series = series
        self.config = series.config
        self.verification = series.verification if series.status != "running" else None
        """The verification that decides the series' status."""
        self.improved = series.status == "improved"
        self.measurements = frames.measurements(series)
        self.commit = (self.verification and self.verification.commit) or series.best
        """The report describes the commit that was verified, whatever the outcome, or else the best."""
        self.commit_label = "result" if self.improved else "candidate"

    @property
    def metric(self) -> ChosenMetric:
        """The metric is known once the baseline has been measured, as it has in any series with a trial."""
        assert self.series.baseline
        return self.series.baseline.metric

    @property
    def verified_evidence(self) -> dict[str, Evidence]:
        """Return what the deciding verification measured, by the comparison's name."""
        if not self.verification:
            return {}
        comparisons = {
            "tuning": self.verification.tuning,
            "held_out": self.verification.held_out,
            "tuning_solo": self.verification.solo,
        }
        return {name: evidence for name, evidence in comparisons.items() if evidence}

    @cached_property
    def detailed_trials(self) -> list[Trial]:
        """Return the trials to show in full. If there are too many, keeps come first and then the latest."""
        ranked = sorted(self.series.trials, key=lambda trial: (trial.decision == "keep", trial.number))
        return sorted(ranked[-MAX_DETAILED_TRIALS:], key=lambda trial: trial.number)

    @cached_property
    def diffs(self) -> dict[CommitPair, Diff]:
        trial_commits = [(trial.reference, trial.commit) for trial in self.detailed_trials if trial.commit]
        return read_diffs(self.series.started.repository, (self.series.base, self.commit), trial_commits)

    @property
    def diff(self) -> Diff | None:
        """Return the whole change from the baseline, or None if the repository or the commit is gone."""
        return self.diffs.get((self.series.base, self.commit))

    @cached_property
    def verified_runs(self) -> pd.DataFrame:
        """Return the paired runs of the deciding verification."""
        numbered = enumerate(self.series.verifications, 1)
        deciding = next((number for number, verification in numbered if verification is self.verification), 0)
        return self.paired_runs("verification", deciding)

    def paired_runs(self, stage: str, number: int) -> pd.DataFrame:
        """Return the paired runs of one trial or one verification."""
        runs = self.measurements
        runs = runs[(runs.stage == stage) & (runs.number == number)]
        runs = runs[(runs.pair > 0) & runs.comparison.isin(COMPARISON_LABELS)]
        # A comparison that gives up the shared core starts again from its first pair, so only its last method counts.
        runs = runs[runs.method == runs.groupby("comparison").method.transform("last")]
        return runs.drop_duplicates(["comparison", "workload", "pair", "side"], keep="last")

    def seed_count(self, comparison: str) -> int:
        """Count the seeds that the deciding verification drew. Each workload ran one pair for each."""
        runs = self.verified_runs
        return int(runs[runs.comparison == comparison].seed.nunique())

    def estimated_gain(self, evidence: Evidence) -> float | None:
        """Return the gain as a fraction, or as an amount where there is no ratio. A regression is negative."""
        change = evidence.difference if evidence.ratio is None else evidence.ratio
        return None if change is None else self._as_gain(evidence, change)

    def gain_interval(self, evidence: Evidence) -> tuple[float, float] | None:
        """Return the gain's confidence interval, unless it is a single point or unbounded."""
        interval = evidence.interval
        if not interval or interval[0] == interval[1] or not all(map(math.isfinite, interval)):
            return None
        low, high = sorted(self._as_gain(evidence, bound) for bound in interval)
        return low, high

    def describe_change(self, evidence: Evidence) -> str:
        """Return text such as `33.0% better`, or `0.4 worse` where there is no ratio."""
        gain = self.estimated_gain(evidence)
        return "not measured" if gain is None else self._describe_gain(evidence, gain)

    def describe_interval(self, evidence: Evidence) -> str:
        """Return text such as `31.0% to 35.2% better` or `1.0% worse to 4.0% better`. It may be empty."""
        bounds = self.gain_interval(evidence)
        if not bounds:
            return ""
        nearer, farther = sorted(bounds, key=abs)
        same_direction = nearer * farther > 0
        if same_direction:
            return f"{self._format_size(evidence, nearer)} to {self._describe_gain(evidence, farther)}"
        return " to ".join(self._describe_gain(evidence, bound) for bound in bounds)

    def _as_gain(self, evidence: Evidence, ratio_or_difference: float) -> float:
        change = ratio_or_difference if evidence.ratio is None else ratio_or_difference - 1
        return -change if self.metric.better == "lower" else change

    def _format_size(self, evidence: Evidence, gain: float) -> str:
        size = abs(gain)
        if evidence.ratio is not None:
            return f"{size:.1%}"
        return self.metric.show(round(size) if size >= 1000 else float(f"{size:.4g}"))

    def _describe_gain(self, evidence: Evidence, gain: float) -> str:
        if not gain:
            return "no change"
        direction = "better" if gain > 0 else "worse"
        return f"{self._format_size(evidence, gain)} {direction}"
