"""What a method's figures mean, for the terminal and the report, which never ask what kind of method it is."""

import math

from referee.configs.schema import Metric
from referee.configs.units import format_duration
from referee.core import methods, stats
from referee.core.evaluator.calibration import Calibration
from referee.core.evaluator.metric import ChosenMetric
from referee.core.methods.pairing import method_selection
from referee.core.methods.pairing.method import Method
from referee.core.model.values import Evidence, Verdict

NOTABLE_CPU_RATIO = 1.05
SINGLE_RUN_ASSUMPTIONS = (
    "The single method judges each trial on one run, so its keeps are provisional. It assumes that runs are "
    "independent, that their noise is normal, and that a candidate is as noisy as the baseline. Verification uses "
    "a paired t-test on a few pairs, which also assumes normal noise."
)


def noise(calibration: Calibration) -> str:
    """Says how much the baseline differs from itself. It is empty for a method that does not sample pairs."""
    if not methods.named(calibration.method).traits.sequential:
        return ""
    if calibration.spread is None:
        return "the noise is unknown"
    return f"pairs differ by {calibration.spread:.1%}"


def verdict_cost(calibration: Calibration, config: Metric) -> str:
    """Says how long a verdict should take, and the smallest gain that it can detect."""
    method, spread = methods.named(calibration.method), calibration.spread
    overhead = calibration.setup_time + calibration.check_time
    if not method.traits.sequential or spread is None:
        seconds = overhead + 2 * method.fewest_pairs * calibration.run_time
        qualifier = "at least" if method.traits.sequential else "about"
        return f"a verdict should take {qualifier} {format_duration(math.ceil(seconds))}"
    pair_time = calibration.pair_time or 2 * calibration.run_time
    measuring = min(method_selection.verdict_time(spread, pair_time, config.confidence), config.max_pairs * pair_time)
    duration = format_duration(math.ceil(overhead + measuring))
    smallest_gain = max(stats.resolvable_gain(spread, config.max_pairs, config.confidence), 0.001)
    return f"a verdict should take about {duration}, and can see gains from about {smallest_gain:.1%}"


def keep_requirement(method: Method, metric: ChosenMetric, config: Metric) -> str:
    if method.traits.noiseless:
        return metric.show_least_gain()
    return f"{metric.show_least_gain()} at {config.confidence * 100:g}% confidence"


def keep_notes(keep: Verdict) -> list[str]:
    """Gives what should be said at once of a trial that was kept."""
    if not keep.method or methods.named(keep.method).traits.noiseless:
        return []
    notes = []
    if keep.cpu_ratio and keep.cpu_ratio > NOTABLE_CPU_RATIO:
        notes.append(f"it uses {keep.cpu_ratio:.2f} times the CPU time")
    if methods.named(keep.method).traits.provisional:
        notes.append("provisional until verification")
    return notes


def keep_qualifier(method: Method, *, confirmed: bool) -> str:
    """Gives the clause that follows a keep's outcome in the report, if any."""
    if not method.traits.provisional:
        return ""
    ending = ", until verification confirmed the whole" if confirmed else ""
    return f"; provisional, on a single run{ending}"


def unestablished(method: Method) -> list[str]:
    """Lists what this method adds to the claims that the measurements do not support."""
    return [f"That one run is typical. {SINGLE_RUN_ASSUMPTIONS}"] if method.traits.provisional else []


def certainty(method: Method, intervals: list[str], source: str) -> tuple[str, str]:
    """Gives the short and the long answer to how sure a confirmed gain is."""
    if method.traits.noiseless and not intervals:
        return "Exact", f"The metric showed no noise. {source}"
    lines = [*intervals, source]
    if method.traits.provisional:
        lines.append("Assumes normal noise.")
    return "95% confidence", "\n".join(lines)


def improvement(method: Method, before: str, after: str, change: str) -> str:
    if method.traits.noiseless:
        return f"{before} → {after}, {change}"
    return f"is {change} (median run {before} → {after})"


def missing_interval_note(evidence: Evidence) -> str:
    is_sampled = evidence.method and methods.named(evidence.method).traits.sequential
    return " (too few pairs for a confidence interval)" if is_sampled else ""


def arrangement_notes(verified: list[Evidence], *, has_solo_pairs: bool) -> list[str]:
    """Explains how the runs were arranged, where the figures could otherwise be misread."""
    if not any(evidence.method and methods.named(evidence.method).traits.shares_core for evidence in verified):
        return []
    note = "On a shared core both sides run at once and are compared there, which gives the percentage."
    return [f"{note} Solo pairs give the reported times." if has_solo_pairs else note]


def chart_position(trial: Verdict, best: float) -> tuple[float, float]:
    """Gives the value that a measured trial starts from, and its own.

    A sampled trial is placed by its change from the best and not by its raw value, because a host's speed drifts.
    """
    assert trial.before is not None and trial.after is not None
    if trial.method and not methods.named(trial.method).traits.sequential:
        return trial.before, trial.after
    if trial.ratio is None:
        return best, best + trial.after - trial.before
    return best, best * trial.ratio


def chart_caption(method: Method, config: Metric) -> str:
    caption = "The line is the best so far"
    if not method.traits.noiseless:
        caption += (
            f", and a bar spans a trial's {config.confidence * 100:g}% confidence interval, if it ran long enough"
        )
    if method.traits.sequential:
        caption += ". Each trial is placed by its measured change from the best"
    return f"{caption}."


def is_disturbed_by_neighbours(calibration: Calibration, *, has_spare_cores: bool) -> bool:
    """Whether other work on this host adds noise to the measurements."""
    is_sheltered = methods.named(calibration.method).traits.shares_core and has_spare_cores
    return calibration.metric.is_time and not is_sheltered
