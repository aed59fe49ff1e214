"""Holds a gain from a CPU clock against the wall clock.

A benchmark's CPU clock counts one process, or under Google Benchmark one thread. Work that moves to a child or to
another thread leaves that clock, and would read as a gain although the caller waits just as long.
"""

import math
import statistics
from collections.abc import Sequence

from referee.core.methods.pairing.comparison import Comparison
from referee.core.methods.pairing.runs import Run
from referee.core.model.text import row_name
from referee.core.model.verdicts import Discard
from referee.core.model.warnings import VerdictWarning, WarningKind
from referee.core.stats import Pair, Samples, TestResult

FEWEST_PAIRS, MOST_PAIRS = 3, 8
LARGE_GAIN = 0.2
"""A gain of this size, as a log ratio, stands out of solo noise. It must show, even on a single row."""
SMALLEST_GAIN = 0.01
MOVED_SECONDS, MOVED_SHARE = 0.02, 0.03
"""CPU time outside the clock must grow by both of these to count as moved. Less is within the sampler's error."""
VANISHED_FACTOR = 50
WORK_MOVED = "work left the CPU clock for a thread or a child process"
NOT_ON_WALL_CLOCK = "its gain on the CPU clock does not show on the wall clock"
GOOGLE_BENCHMARK = "google-benchmark"
_ALL_ROWS = ""


def audit(comparison: Comparison, result: TestResult) -> bool:
    """Whether the result stands. If not, the comparison has fallen back to the wall clock, and must be judged anew.

    Where the metric itself is a CPU figure there is no clock to fall back to, so the candidate is discarded.
    """
    traits, wall_name = comparison.method.traits, _wall_figure(comparison)
    can_miss_work = traits.clock_can_miss_work or bool(wall_name)
    # With `method: shared` nothing has probed for waiting, which no CPU clock sees.
    can_miss_waiting = traits.shares_core and comparison.config.metric.method != "auto"
    objection = None
    if can_miss_work and _work_moved(comparison):
        objection = WORK_MOVED
    elif can_miss_work or can_miss_waiting:
        objection = _wall_clock_objection(comparison, result, wall_name)
    if not objection:
        return True
    if wall_name:
        raise Discard("implausible", objection)
    comparison.fall_back(objection)
    return False


def _wall_figure(comparison: Comparison) -> str | None:
    """Names the report's wall time, where the metric is a time or a rate that Google Benchmark takes from CPU time."""
    choice = comparison.metric.choice
    if not (choice and choice.format == GOOGLE_BENCHMARK and comparison.rounds):
        return None
    is_cpu_figure = choice.name == "cpu_time" or choice.unit == "per second"
    return "time" if is_cpu_figure and comparison.pairs()[0][0].values("time") else None


def _work_moved(comparison: Comparison) -> bool:
    """Whether the candidate spends clearly more CPU time than the reference outside its busiest thread or process."""
    for number, workload in enumerate(comparison.workloads):
        choice = comparison.choice(workload)
        per_thread = bool(choice and choice.format == GOOGLE_BENCHMARK)
        pairs = [pairs[number] for pairs in comparison.rounds]
        watched = [(old, new) for old, new in pairs if old.activity.busiest_thread and new.activity.busiest_thread]
        if len(watched) < FEWEST_PAIRS or (choice and choice.format == "hyperfine"):  # its figure counts children
            continue
        growth = [_cpu_elsewhere(new, per_thread) - _cpu_elsewhere(old, per_thread) for old, new in watched]
        total = statistics.median(old.outside["cpu_time"] for old, _ in watched)
        lower_quartile = statistics.quantiles(growth)[0]
        if lower_quartile > max(MOVED_SECONDS, MOVED_SHARE * total):
            return True
    return False


def _cpu_elsewhere(run: Run, per_thread: bool) -> float:
    busiest = run.activity.busiest_thread if per_thread else run.activity.busiest_process
    return run.outside["cpu_time"] - busiest


def _wall_clock_objection(comparison: Comparison, result: TestResult, wall_name: str | None) -> str | None:
    """Takes solo pairs until they show half of each claimed gain, or show that it is not there."""
    lower_is_better = comparison.metric.better == "lower"
    claims = {row: statistics.median(gains) for row, gains in _log_gains(comparison.samples(), lower_is_better).items()}
    named_rows = (_ALL_ROWS, result.gained, result.sizes.row)
    claims = {row: gain for row, gain in claims.items() if gain >= (SMALLEST_GAIN if row in named_rows else LARGE_GAIN)}
    if not claims:
        return None
    solo = comparison.solo_pairs()
    while True:
        if len(solo.rounds) < FEWEST_PAIRS and (not solo.rounds or solo.has_time()):
            solo.add_round()
            continue
        seen = _log_gains(solo.samples(wall_name), lower_is_better or bool(wall_name))
        needed = {row: _expected_gain(solo, row, gain, wall_name) / 2 for row, gain in claims.items() if row in seen}
        missing = [row for row in needed if statistics.median(seen[row]) < needed[row]]
        if not missing:
            return None
        if any(_is_shown_below(seen[row], needed[row]) for row in missing):
            return NOT_ON_WALL_CLOCK
        if len(solo.rounds) >= MOST_PAIRS or not solo.has_time():
            break
        solo.add_round()
    if any(2 * needed[row] >= LARGE_GAIN for row in missing):
        return NOT_ON_WALL_CLOCK
    ratio = math.exp(-statistics.median(seen[missing[0]]))
    figures = {"pairs": len(solo.rounds), "ratio": ratio}
    comparison.log.warnings.append(VerdictWarning(kind=WarningKind.WALL_CLOCK_UNCONFIRMED, figures=figures))
    return None


def _log_gains(samples: Samples, lower_is_better: bool) -> dict[str, list[float]]:
    """Gives each pair's gain as a log ratio: by row, and as the mean of all rows."""
    sign = 1 if lower_is_better else -1
    gains = {row: [sign * _log_ratio(pair) for pair in pairs] for row, pairs in samples.items()}
    gains[_ALL_ROWS] = [statistics.fmean(one_round) for one_round in zip(*gains.values(), strict=False)]
    return gains


def _log_ratio(pair: Pair) -> float:
    tiny = 1e-300  # a coarse clock can read zero
    return math.log(max(pair.reference, tiny)) - math.log(max(pair.candidate, tiny))


def _expected_gain(solo: Comparison, row: str, cpu_gain: float, wall_name: str | None) -> float:
    """A benchmark that mostly waits saves only the CPU's share of its wall time."""
    if not wall_name:
        return cpu_gain
    reference = solo.pairs()[0][0]
    cpu_times, wall_times = reference.values("cpu_time", reported=True), reference.values(wall_name)
    shares = [
        cpu_times[name] / wall_times[name] for name in wall_times if row in (name, _ALL_ROWS) and name in cpu_times
    ]
    share = min([*shares, 1.0])
    return -math.log(1 - share + share * math.exp(-cpu_gain))


def _is_shown_below(gains: Sequence[float], level: float) -> bool:
    if len(gains) <= FEWEST_PAIRS:
        return False
    return statistics.fmean(gains) + 3 * statistics.stdev(gains) / math.sqrt(len(gains)) < level


def warn_if_work_vanished(comparison: Comparison) -> None:
    """Such a gain can be real. More often the work was put off, and the benchmark never asks for its result."""
    if not comparison.metric.is_time:
        return
    gains = _log_gains(comparison.samples(), comparison.metric.better == "lower")
    by_row = {row: statistics.median(values) for row, values in gains.items() if row != _ALL_ROWS}
    if not by_row or max(by_row.values()) < math.log(VANISHED_FACTOR):
        return
    row = max(by_row, key=lambda name: by_row[name])
    name = row_name(row) if len(by_row) > 1 else comparison.metric.name
    factor = math.exp(min(by_row[row], math.log(1e9)))
    comparison.log.warnings.append(
        VerdictWarning(kind=WarningKind.WORK_VANISHED, detail=name, figures={"factor": factor})
    )
