"""Sentences that the terminal and the reports share."""

import math
import shlex

from referee.configs.schema import Metric
from referee.configs.units import format_duration
from referee.core import methods, stats
from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.metric import ChosenMetric
from referee.core.ledger.folder import is_live
from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.methods.pairing import selection
from referee.core.model.text import counted, one_line
from referee.core.model.values import Evidence, RowEvidence

STOP_REASONS = {
    "interrupted": "it was interrupted",
    "stopped": "it was asked to stop",
    "target": "the target was reached",
    "keeps": "budget.keeps was reached",
    "failures": "the proposer could not work",
    "trouble": "trouble outlasted the budget for waiting",
    "exhausted": "the proposer had no more ideas",
    "stall": "budget.stall trials in a row gave no gain",
    "trials": "budget.trials was reached",
    "cost": "the budget for the proposer's cost or tokens was spent",
    "time": "there was no time for another trial",
}
WALL_COST = 1.1
NO_HELD_OUT = "There is no held-out workload, so the gain may be particular to the tuning workload."


def evidence(found: Evidence, metric: ChosenMetric) -> str:
    """`42.1 ms → 28.4 ms, ratio 0.675 (0.66 to 0.69), 16 runs, shared core`."""
    method = methods.named(found.method) if found.method else None
    clock = f"{method.clock_name} " if method and method.clock_name else ""
    parts = [f"{clock}{metric.show(found.before)} → {metric.show(found.after)}"] if found.after is not None else []
    if found.rows and found.ratio is not None:
        parts = [f"over {len(found.rows)} rows"]  # the mean of their values is no time that anything takes
    low, high = found.interval or (None, None)
    if found.ratio is not None:
        parts.append(f"ratio {found.ratio:.3f}" + (f" ({low:.3f} to {high:.3f})" if low != high else ""))
    elif low != high:
        parts.append(f"difference {metric.show(low)} to {metric.show(high)}")
    if parts and found.runs and method:
        parts += [counted(found.runs, "run"), method.title]
    return ", ".join(parts)


def benchmark_changes(found: Evidence, metric: ChosenMetric, most: int = 10) -> list[str]:
    """`test_parse: 12.0% better (0.861 to 0.902)`, for the rows that moved most."""

    def bounds(row: RowEvidence) -> str:
        if row.ratio and row.interval and row.interval[0] != row.interval[1]:
            return f" ({row.interval[0]:.3f} to {row.interval[1]:.3f})"
        sampled = methods.named(found.method or "exact").sequential
        return " (too few pairs to bound)" if sampled and not row.interval else ""

    moved = sorted(found.rows, key=lambda row: -abs(math.log(row.ratio or 1)))
    lines = [f"{one_line(row.name, 100)}: {metric.show_change(row.ratio)}{bounds(row)}" for row in moved[:most]]
    return lines + [f"and {len(moved) - most} that moved less"] * (len(moved) > most)


def wall_time_warning(found: Evidence, metric: ChosenMetric) -> str:
    if metric.name == "wall_time" or (found.wall_ratio or 1) <= WALL_COST:
        return ""
    return f"a run takes {found.wall_ratio:.2f} times the wall time"


def trial_title(trial: Trial) -> str:
    together = f"trials {', '.join(map(str, trial.combines))} together; " * bool(trial.combines)
    return together + trial.hypothesis


def small_gains(series: Series) -> list[str]:
    """Gains that are real, but too small to be handed over."""
    verified = series.verification
    if not (verified and series.baseline and series.finished):
        return []
    show, found = series.baseline.metric.show_change, []
    for each in verified.attempts or [verified]:
        if each.too_small and each.commit and each.tuning and series.status != "improved":
            found.append(f"Commit {each.commit[:10]} is {show(each.tuning.ratio)} in verification, short of min_gain.")
    kept = {number for keep in series.keeps for number in keep.combines}
    small = {part.number: part.held_out for part in verified.contributions if part.dropped and part.held_out}
    sign = 1 if series.baseline.metric.better == "lower" else -1
    for trial in series.trials:
        seen = trial if trial.near_miss and trial.number not in kept else small.get(trial.number)
        if seen and trial.commit and sign * (1 - (seen.ratio or 1)) > 0:
            found.append(
                f"Trial {trial.number}, commit {trial.commit[:10]}, is {show(seen.ratio)}: too little to hand over, "
                "and not verified."
            )
    return found[:10]


def noise(found: Calibration) -> str:
    if not methods.named(found.method).sequential:
        return ""
    return "the noise is unknown" if found.spread is None else f"pairs differ by {found.spread:.1%}"


def verdict_cost(found: Calibration, config: Metric) -> str:
    """How long a verdict should take, and the smallest gain that it can see."""
    method, prepare = methods.named(found.method), found.setup_time + found.check_time
    if not method.sequential or found.spread is None:
        least = format_duration(math.ceil(prepare + 2 * method.fewest_pairs * found.run_time))
        return f"a verdict should take {'at least' if method.sequential else 'about'} {least}"
    pair = found.pair_time or 2 * found.run_time
    seconds = prepare + min(selection.verdict_time(found.spread, pair, config.confidence), config.max_pairs * pair)
    smallest = max(stats.resolvable_gain(found.spread, config.max_pairs, config.confidence), 0.001)
    usual = format_duration(math.ceil(seconds))
    return f"a verdict should take about {usual}, and can see gains from about {smallest:.1%}"


def headline(series: Series) -> str:
    """Trouble and interruptions come first, and are never told as a search that found nothing."""
    if series.status != "running" and series.verification and series.verification.interrupted and not series.error:
        return f"Interrupted after {counted(len(series.trials), 'trial')}, with {len(series.keeps)} kept and unverified"
    if not series.error or series.status == "running":
        return _outcome(series)
    return f"Failed: {series.error.removesuffix('.')}" + f". {_outcome(series)}" * bool(series.gains)


def short_outcome(series: Series) -> str:
    """For a list of series."""
    verification = series.verification
    if series.status == "running" or not verification:
        return "Running"
    if series.error or verification.interrupted:
        return "Failed" if series.error else "Interrupted"
    if series.status == "improved":
        return f"Improved {confirmed_gain(series).removesuffix(' better')}".strip()
    return {"rejected": "Rejected", "incomplete": "Unverified"}.get(verification.status, "No gain")


def confirmed_gain(series: Series) -> str:
    """Empty unless one was confirmed as a ratio. Where one row decided, it is that row's."""
    found = series.verification.tuning if series.verification and series.status == "improved" else None
    ratio = found and next((row.ratio for row in found.rows if row.name == found.gained), found.ratio)
    return series.baseline.metric.show_change(ratio) if series.baseline and ratio else ""


def _outcome(series: Series) -> str:
    verification = series.verification
    if not series.baseline or not verification or series.status == "running":
        return f"Running: {counted(len(series.trials), 'trial')} so far, {len(series.keeps)} kept"
    metric = series.baseline.metric
    if series.status == "improved":
        before, after = map(metric.show, series.values)
        ratio = verification.tuning.ratio if verification.tuning else None
        if ratio and (tuning := verification.tuning) and tuning.rows:
            row = next(
                (
                    f"{metric.show_change(each.ratio)} on {one_line(each.name, 60)}, and "
                    for each in tuning.rows
                    if each.name == tuning.gained
                ),
                "",
            )
            return f"Improved: {metric.name} is {row}{metric.show_change(ratio)} over {len(tuning.rows)} rows"
        if ratio and not series.method.noiseless:
            # The change is estimated within pairs, so it need not be the ratio of the two medians.
            return f"Improved: {metric.name} is {metric.show_change(ratio)} (median run {before} → {after})"
        return f"Improved: {metric.name} {before} → {after}" + (f", {metric.show_change(ratio)}" if ratio else "")
    if series.status == "unverified":
        return "Unverified: a gain was kept, but verification did not finish"
    if verification.status == "rejected":
        return "No gain: verification rejected what was kept"
    if series.target_met and not series.trials:
        return f"No change needed: the baseline already meets the target {metric.show_target()}"
    return f"No gain in {counted(len(series.trials), 'trial')}"


def next_steps(series: Series) -> list[tuple[str, str]]:
    """What to do, and the command that does it."""
    branch, base = shlex.quote(series.started.branch), series.base[:10]
    handed = series.result if series.finished and series.finished.warnings else branch
    resume = ("Go on", f"referee run --resume {series.id}")
    if series.status == "running":
        return [("End the search, and verify", f"referee stop {series.id}")] if is_live(series) else [resume]
    steps = [resume] if series.is_cut_short else []
    uncommitted = series.started.uncommitted and series.base != series.started.upstream
    take = ("Apply", f"git diff {base} {handed} | git apply") if uncommitted else ("Merge", f"git merge {handed}")
    again = ("Verify again", f"referee verify {series.id}")
    if series.status == "improved":
        return [*steps, ("Review", f"git diff {base} {handed}"), take, again]
    if series.gains:
        return [
            *steps,
            ("See what was kept", f"git diff {base} {series.best[:10]}"),
            *([again] if series.status == "unverified" else []),
        ]
    if series.keeps:
        return [*steps, ("See the ties that were kept", f"git log -p {base}..{series.best[:10]}")]
    return steps + [("See what was tried", f"referee show {series.id}")] * bool(series.trials)
