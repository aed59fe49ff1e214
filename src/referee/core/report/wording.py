"""Sentences that the terminal and the reports share."""

import math
import shlex

from referee.core import methods
from referee.core.evaluator.metric import ChosenMetric
from referee.core.ledger.folder import is_live
from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.methods.pairing import reporting
from referee.core.model.text import counted, listed, one_line
from referee.core.model.values import Evidence, RowEvidence, Verdict, VerificationAttempt
from referee.core.report import trade_offs

STOP_REASONS = {
    "interrupted": "it was interrupted",
    "stopped": "it was asked to stop",
    "target": "the target was reached",
    "keeps": "budget.keeps was reached",
    "failures": "the proposer could not work",
    "trouble": "the provider or host stayed unavailable",
    "exhausted": "the proposer had no more ideas",
    "stall": "budget.stall trials in a row gave no gain",
    "trials": "budget.trials was reached",
    "cost": "the budget for the proposer's cost or tokens was spent",
    "time": "there was no time for another trial",
}
NOTABLE_WALL_RATIO = 1.1
AGREEMENT = 0.005
"""Two ratios agree if they differ by no more than this."""
NO_HELD_OUT = "There is no held-out workload, so the gain may be particular to the tuning workload."


def evidence(measured: Evidence, metric: ChosenMetric) -> str:
    """Return text such as `42.1 ms → 28.4 ms, ratio 0.675 (0.660 to 0.690), 16 runs, shared core`."""
    method = methods.named(measured.method) if measured.method else None
    parts = []
    if measured.rows and measured.ratio is not None:
        # The mean over several benchmarks is not a time that anything takes, so it is not shown.
        parts.append(f"over {len(measured.rows)} benchmarks")
    elif measured.after is not None:
        clock = f"{method.clock_name} " if method and method.clock_name else ""
        parts.append(f"{clock}{metric.show(measured.before)} → {metric.show(measured.after)}")
    low, high = measured.interval or (None, None)
    if measured.ratio is not None:
        interval = f" ({low:.3f} to {high:.3f})" if low != high else ""
        parts.append(f"ratio {measured.ratio:.3f}{interval}")
    elif low != high:
        parts.append(f"difference {metric.show(low)} to {metric.show(high)}")
    if parts and measured.runs and method:
        parts += [counted(measured.runs, "run"), method.title]
    beside = [*measured.objectives[1:], measured.tail_latency]
    return "; ".join([", ".join(parts), *(objective.text for objective in beside if objective)])


def objective_gains(measured: Evidence | None) -> list[str]:
    """Return text such as `bytes 40.0% better` for each gain that was shown. With one objective there is none."""
    gains = []
    for objective in measured.objectives if measured else ():
        if objective.gained:
            metric = ChosenMetric(name=objective.name, unit=objective.unit, better=objective.better)
            gains.append(f"{metric.name} {metric.show_change(objective.ratio)}" if objective.ratio else objective.text)
    return gains


def trade_off_note(series: Series) -> list[str]:
    numbers = [str(point.trial.number) for point in trade_offs.undominated(series) if point.trial]
    if not numbers:
        return []
    return [f"Not kept, as a trade-off between objectives: trial {listed(numbers, 10)}. See the report's Trade-offs."]


def benchmark_changes(measured: Evidence, metric: ChosenMetric, limit: int = 10) -> list[str]:
    """Return lines such as `test_parse: 12.0% better (0.861 to 0.902)` for the benchmarks that changed most."""

    def interval(row: RowEvidence) -> str:
        if row.ratio and row.interval and row.interval[0] != row.interval[1]:
            return f" ({row.interval[0]:.3f} to {row.interval[1]:.3f})"
        return "" if row.interval else reporting.missing_interval_note(measured)

    rows = sorted(measured.rows, key=lambda row: -abs(math.log(row.ratio or 1)))
    lines = [f"{one_line(row.name, 100)}: {metric.show_change(row.ratio)}{interval(row)}" for row in rows[:limit]]
    if len(rows) > limit:
        lines.append(f"and {len(rows) - limit} that changed less")
    return lines


def wall_time_warning(measured: Evidence, metric: ChosenMetric) -> str:
    """Point out that a change makes runs notably slower, where wall time is not the metric. It may be empty."""
    if metric.name == "wall_time" or (measured.wall_ratio or 1) <= NOTABLE_WALL_RATIO:
        return ""
    return f"a run takes {measured.wall_ratio:.2f} times the wall time"


def met_constraints(judged: Verdict | VerificationAttempt) -> list[str]:
    """Describe the constraints that were met. One that was broken is already the reason for the verdict."""
    return [constraint.text for constraint in judged.constraints if constraint.met]


def trial_title(trial: Trial) -> str:
    """Return the hypothesis. For a combination of trials, their numbers come first."""
    if trial.combines:
        return f"trials {', '.join(map(str, trial.combines))} together; {trial.hypothesis}"
    return trial.hypothesis


def parent_name(series: Series, trial: Trial) -> str:
    parent = series.lineage.parent(trial.number)
    return f"trial {parent}" if parent else "the baseline"


def line_counts(added: int, removed: int) -> str:
    return f"+{added:,} −{removed:,}"


def step_names(steps: list[str]) -> str:
    """List steps of verification for a reader."""
    return ", ".join(step.replace("_", "-") for step in steps) or "none"


def target_status(series: Series) -> str:
    return {True: "met", False: "not met", None: "not shown to be met"}[series.target_met]


def small_gains(series: Series) -> list[str]:
    """Describe the gains that are statistically significant, but too small to deliver."""
    verification = series.verification
    if not (verification and series.baseline and series.finished):
        return []
    metric = series.baseline.metric
    sentences = []
    if series.status != "improved":
        for attempt in verification.attempts or [verification]:
            if attempt.too_small and attempt.commit and attempt.tuning:
                change = metric.show_change(attempt.tuning.ratio)
                sentences.append(f"Commit {attempt.commit[:10]} is {change} in verification, short of min_gain.")

    kept_in_combination = {number for keep in series.keeps for number in keep.combines}
    dropped = {part.number: part.held_out for part in verification.contributions if part.dropped}
    for trial in series.trials:
        unused_near_miss = trial.near_miss and trial.number not in kept_in_combination
        measured = trial if unused_near_miss else dropped.get(trial.number)
        if not (measured and measured.ratio and trial.commit):
            continue
        is_gain = measured.ratio < 1 if metric.better == "lower" else measured.ratio > 1
        if is_gain:
            sentences.append(
                f"Trial {trial.number}, commit {trial.commit[:10]}, is {metric.show_change(measured.ratio)}: "
                "too small to deliver, and not verified."
            )
    return sentences[:10]


def headline(series: Series) -> str:
    """Sum a series up in one line. A failure or an interruption is never worded as a search that found nothing."""
    if series.status == "running":
        return _outcome(series)
    if series.error:
        failure = f"Failed: {series.error.removesuffix('.')}"
        return f"{failure}. {_outcome(series)}" if series.gains else failure
    if series.verification and series.verification.interrupted:
        return f"Interrupted after {counted(len(series.trials), 'trial')}, with {len(series.keeps)} kept and unverified"
    return _outcome(series)


def short_outcome(series: Series) -> str:
    """Sum a series up in a word or two, for a list of series."""
    return "Failed" if series.error and series.status != "running" else verification_outcome(series)


def verification_outcome(series: Series) -> str:
    """Say in a word or two what came of the verification, even if trouble ended the search before it."""
    verification = series.verification
    if series.status == "running" or not verification:
        return "Running"
    if verification.interrupted:
        return "Interrupted"
    if series.status == "improved":
        return f"Improved {confirmed_gain(series).removesuffix(' better')}".strip()
    return {"rejected": "Rejected", "incomplete": "Unverified"}.get(verification.status, "No gain")


def confirmed_gain(series: Series) -> str:
    """Return the gain that was confirmed as a ratio, or an empty string. If one benchmark decided, its gain counts."""
    verification = series.verification
    if series.status != "improved" or not (series.baseline and verification and verification.tuning):
        return ""
    if gains := objective_gains(verification.tuning):
        return gains[0]
    ratio = (_deciding_benchmark(verification.tuning) or verification.tuning).ratio
    return series.baseline.metric.show_change(ratio) if ratio else ""


def _deciding_benchmark(measured: Evidence) -> RowEvidence | None:
    return next((row for row in measured.rows if row.name == measured.gained), None)


def _outcome(series: Series) -> str:
    verification = series.verification
    if not series.baseline or not verification or series.status == "running":
        return f"Running: {counted(len(series.trials), 'trial')} so far, {len(series.keeps)} kept"
    metric = series.baseline.metric
    if series.status == "improved" and objective_gains(verification.tuning):
        return f"Improved: {' and '.join(objective_gains(verification.tuning))}"
    if series.status == "improved":
        return f"Improved: {metric.name} {_improvement(series, metric, verification.tuning)}"
    if series.status == "unverified":
        return "Unverified: a gain was kept, but verification did not finish"
    if verification.status == "rejected":
        return "No gain: verification rejected what was kept"
    if series.target_met and not series.trials:
        return f"No change needed: the baseline already meets the target {metric.show_target()}"
    return f"No gain in {counted(len(series.trials), 'trial')}"


def _improvement(series: Series, metric: ChosenMetric, tuning: Evidence | None) -> str:
    before, after = map(metric.show, series.values)
    if not tuning or not tuning.ratio:
        return f"{before} → {after}"
    change = metric.show_change(tuning.ratio)
    if tuning.rows:
        overall = f"{change} over {len(tuning.rows)} benchmarks"
        deciding = _deciding_benchmark(tuning)
        if deciding:
            return f"is {metric.show_change(deciding.ratio)} on {one_line(deciding.name, 60)}, and {overall}"
        return f"is {overall}"
    if not values_agree(series):
        return f"is {change}"
    return reporting.improvement(series.method, before, after, change)


def values_agree(series: Series) -> bool:
    """Whether the two medians give the confirmed percentage. That is estimated within pairs, so they need not."""
    before, after = series.values
    tuning = series.verification and series.verification.tuning
    if not (before and after is not None and tuning and tuning.ratio):
        return True
    return abs(after / before - tuning.ratio) <= AGREEMENT * max(tuning.ratio, 1)


def next_steps(series: Series) -> list[tuple[str, str]]:
    """List what the user can do next, each with the command that does it."""
    resume = ("Resume", f"referee run --resume {series.id}")
    verify_again = ("Verify again", f"referee verify {series.id}")
    if series.status == "running":
        return [("End the search, and verify", f"referee stop {series.id}")] if is_live(series) else [resume]

    base = series.base[:10]
    steps = [resume] if series.is_cut_short else []
    if series.status == "improved":
        # A warning at the end can mean that the branch was not moved, so the commit is named instead.
        result = series.result if series.finished and series.finished.warnings else shlex.quote(series.started.branch)
        steps.append(("Review", f"git diff {base} {result}"))
        if series.started.uncommitted and series.base != series.started.upstream:
            steps.append(("Apply", f"git diff {base} {result} | git apply"))
        else:
            steps.append(("Merge", f"git merge {result}"))
        steps.append(verify_again)
    elif series.gains:
        steps.append(("See what was kept", f"git diff {base} {series.best[:10]}"))
        if series.status == "unverified":
            steps.append(verify_again)
    elif series.keeps:
        steps.append(("See the ties that were kept", f"git log -p {base}..{series.best[:10]}"))
    elif series.trials:
        steps.append(("See what was tried", f"referee show {series.id}"))
    return steps
