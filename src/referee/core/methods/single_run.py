"""For runs of minutes: a trial is one run, against the last gain's recorded values and the baseline's spread."""

import statistics

from referee.configs.errors import SetupError
from referee.configs.schema import Metric
from referee.core import stats
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import Comparison, new_seed
from referee.core.methods.pairing.method import CalibrationRun, Method, MethodFit
from referee.core.methods.pairing.runs import Values
from referee.core.stats import Needs, TestResult


class Single(Method):
    name = kind = title = "single"
    rank = 20
    automatic = sequential = False
    provisional = True
    fewest_pairs = 1
    verification_pairs = 10

    def fit(self, calibration_run: CalibrationRun) -> MethodFit:
        alone = calibration_run.solo
        if alone.metric.is_time:
            raise SetupError(f"metric.method: single is not for a time such as {alone.metric.name}; use auto.")
        alone.unpaired = []  # a run that repeats a seed would make the spread look smaller than it is
        for _ in range(2):
            alone.run_alone(alone.candidate, new_seed())
        values = runs.by_workload(calibration_run.first + alone.unpaired).values()
        return MethodFit("", max(statistics.stdev(each) / (abs(statistics.fmean(each)) or 1) for each in values))

    def trial_pairs(self, config: Metric) -> int:
        return 2

    def verification_time(self, pair: float) -> float:
        return 6 * pair

    def decide(self, comparison: Comparison, *, tie: bool, recorded: Values) -> TestResult:
        calibration = comparison.executor.evaluator.calibration
        assert calibration
        if comparison.meter.same_output or comparison.metric.counts_cases:
            comparison.add_round()  # the reference's output for this seed is needed
        else:
            comparison.run_alone(comparison.candidate, new_seed())
        values = {workload: found[0] for workload, found in runs.by_workload(comparison.candidate_runs()).items()}
        spread = {workload: statistics.stdev(found) for workload, found in calibration.recorded.items()}
        return stats.decide_single(recorded, values, spread, comparison.rule, tie=tie)

    def confirm(self, comparison: Comparison, needs: Needs) -> TestResult:
        return stats.confirm_single(comparison.samples(), comparison.rule, needs=needs)


METHOD = Single()
