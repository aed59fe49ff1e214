"""For runs of minutes: a trial is one run, against the last gain's recorded values and the baseline's spread."""

import statistics

from referee.configs.errors import SetupError
from referee.configs.schema import Metric
from referee.core import stats
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import Comparison, new_seed
from referee.core.methods.pairing.method import CalibrationRun, FixedRunsMethod, MethodFit, MethodTraits, NotApplicable
from referee.core.methods.pairing.runs import Values
from referee.core.stats import Needs, TestResult


class SingleRun(FixedRunsMethod):
    name = kind = title = "single"
    rank = 20
    traits = MethodTraits(sequential=False, provisional=True)
    fewest_pairs = 1
    verification_pairs = 10

    def fit(self, calibration_run: CalibrationRun) -> MethodFit:
        solo = calibration_run.solo
        if calibration_run.requested_method != self.kind:
            raise NotApplicable("single runs are used only on request")
        if solo.metric.is_time:
            raise SetupError(f"metric.method: single is not for a time such as {solo.metric.name}; use auto.")
        if solo.config.metric.also:
            raise SetupError("metric.also needs pairs of runs, which `method: single` does not take; use a constraint.")
        solo.unpaired = []  # a run that repeats a seed would make the spread look smaller than it is
        for _ in range(2):
            solo.run_alone(solo.candidate, new_seed())
        by_workload = runs.by_workload(calibration_run.first + solo.unpaired)
        spreads = [statistics.stdev(values) / (abs(statistics.fmean(values)) or 1) for values in by_workload.values()]
        return MethodFit("", max(spreads))

    def trial_pairs(self, config: Metric) -> int:
        return 2

    def verification_time(self, pair_time: float) -> float:
        return 6 * pair_time

    def recorded_from(self, last_gain: str | None) -> str | None:
        return last_gain

    def decide(self, comparison: Comparison, *, tie: bool, recorded: Values) -> TestResult:
        if comparison.log.same_output or comparison.metric.counts_cases:
            comparison.add_round()  # the reference's output for this seed is needed
        else:
            comparison.run_alone(comparison.candidate, new_seed())
        measured = {workload: values[0] for workload, values in runs.by_workload(comparison.candidate_runs()).items()}
        spread = {workload: statistics.stdev(values) for workload, values in comparison.calibration.recorded.items()}
        return stats.decide_single(recorded, measured, spread, comparison.rule, tie=tie)

    def confirm(self, comparison: Comparison, needs: Needs) -> TestResult:
        return stats.confirm_single(comparison.samples(), comparison.rule, needs=needs)


METHOD = SingleRun()
