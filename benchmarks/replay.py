"""Replay recorded and synthetic noise through Referee's decision code, beside four common rules.

    python benchmarks/replay.py [--replays 1000] [--plot docs/replay.png]

A known gain is injected by scaling the candidate's runs. Nothing is timed, so the seeded figures are the same on
any machine. A figure that misses its goal is printed in bold.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from referee.core.stats import TestResult
from replay_noise import Trace, recorded, traces
from replay_rules import OTHERS, RULES, Replay, solo_veto, trial, variants, verification

SERIES_TRIALS = 20
GAINS = (0, 0.01, 0.02, 0.03, 0.05, 0.075, 0.10, 0.15, 0.30)
TABLE_GAINS = (0, 0.03, 0.05, 0.10, 0.30)

Curves = dict[str, dict[float, tuple[float, float]]]  # rule -> true gain -> share kept, mean runs


@dataclass(frozen=True)
class Score:
    """How a method did on a trace, or must do."""

    no_ops_kept: float
    gains_found: float
    no_op_runs: float
    gain_runs: float
    series_improved: float
    gains_confirmed: float
    covered: float

    def misses(self, goal: "Score") -> list[str]:
        at_least = {"gains_found", "gains_confirmed", "covered"}
        return [
            name
            for name, value in vars(self).items()
            if (value < getattr(goal, name) if name in at_least else value > getattr(goal, name))
        ]


@dataclass(frozen=True)
class Method:
    name: str
    shared: bool
    gain: float  # to find in a trial
    kept_gain: float  # to confirm in verification
    goal: Score


SHARED = Method("Shared core", True, 0.03, 0.04, Score(0.01, 0.95, 12, 18, 0.01, 0.95, 0.99))
SOLO = Method("Solo pairs", False, 0.10, 0.10, Score(0.01, 0.85, 60, 50, 0.01, 0.90, 0.99))


def score(trace: Trace, method: Method, *, gains: int, series: int) -> Score:
    """Replay `gains` true gains, `series` series of 20 no-ops, and `series` verifications of a true gain."""
    rng, shared = np.random.default_rng(0), method.shared

    def confirmed(gain: float) -> bool:
        outcome = verification(trace, rng, gain, shared=shared).outcome
        return outcome == "confirmed" and not (shared and solo_veto(trace, rng, gain))

    no_ops = [trial(trace, rng, 0, shared=shared) for _ in range(series * SERIES_TRIALS)]
    kept = np.array([result.outcome == "gain" for result, _ in no_ops])
    true_gains = [trial(trace, rng, method.gain, shared=shared) for _ in range(gains)]
    return Score(
        no_ops_kept=float(kept.mean()),
        gains_found=float(np.mean([result.outcome == "gain" for result, _ in true_gains])),
        no_op_runs=float(np.mean([runs for _, runs in no_ops])),
        gain_runs=float(np.mean([runs for _, runs in true_gains])),
        # With no held-out workload, which makes a false `improved` likeliest.
        series_improved=float(np.mean([keeps.any() and confirmed(0) for keeps in kept.reshape(series, -1)])),
        gains_confirmed=float(np.mean([all(confirmed(method.kept_gain) for _ in range(2)) for _ in range(series)])),
        covered=float(np.mean([covers(result, 1 - method.gain) for result, _ in true_gains if result.interval])),
    )


def covers(result: TestResult, ratio: float) -> bool:
    return result.interval is not None and result.interval[0] <= ratio <= result.interval[1]


def rate(rule: Replay, trace: Trace, gain: float, replays: int) -> tuple[float, float]:
    """Return the share of replays in which the rule keeps the change, and its mean number of runs."""
    rng = np.random.default_rng(0)
    kept, runs = np.mean([rule(trace, rng, gain) for _ in range(replays)], axis=0)
    return float(kept), float(runs)


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(row), "|", flush=True)


def print_scores(method: Method, noises: list[Trace], replays: int) -> None:
    def cells(result: Score) -> list[str]:
        texts = {name: f"{value:.1f}" if "runs" in name else f"{value:.1%}" for name, value in vars(result).items()}
        return [f"**{text}**" if name in result.misses(method.goal) else text for name, text in texts.items()]

    header = ["noise", "no-ops kept", f"{method.gain:.0%} gain found", "runs, no-op", "runs, gain"]
    header += ["no-op series `improved`", f"{method.kept_gain:.0%} gain confirmed", "interval covers"]
    rows = [[trace.name, *cells(score(trace, method, gains=replays, series=replays // 5))] for trace in noises]
    print_table(f"{method.name}:", header, [["goal", *cells(method.goal)], *rows])


def print_others(noises: list[Trace], replays: int) -> None:
    def cell(rule: Replay, trace: Trace) -> str:
        return " / ".join(f"{rate(rule, trace, gain, replays)[0]:.0%}" for gain in (0, SHARED.gain, SOLO.gain))

    rows = [[trace.name, *(cell(rule, trace) for rule in OTHERS.values())] for trace in noises]
    print_table("The other rules; no-ops kept / 3% gains found / 10% gains found:", ["noise", *OTHERS], rows)


def print_variants(trace: Trace, replays: int) -> None:
    gains, rows = (0, 0.05, SOLO.gain), []
    for name, variant in variants().items():
        with variant:
            rows.append([name, *(kept_in(*rate(RULES["Referee, solo pairs"], trace, gain, replays)) for gain in gains)])
    print_table("Solo pairs on the busy trace, part by part:", ["rule", *(f"gain {gain:.0%}" for gain in gains)], rows)


def kept_in(kept: float, runs: float) -> str:
    return f"{kept:.1%} in {runs:.0f}"


def plot(curves: Curves, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(9, 4.4), dpi=150, layout="constrained")
    axes = figure.subplots()
    gains = [gain for gain in GAINS if gain <= 0.15]
    colours = ["#999999", "#E69F00", "#CC79A7", "#8C6D31", "#009E73", "#0072B2"]
    for (name, curve), colour, marker in reversed(list(zip(curves.items(), colours, "xv^soo", strict=True))):
        fewest, most = (f"{pick(curve[gain][1] for gain in gains):.0f}" for pick in (min, max))
        amount = most if fewest == most else f"{fewest} to {most}"
        runs = "1 run" if amount == "1" else f"{amount} runs"
        label = f"{name}\n{runs}; keeps {curve[0][0]:.1%} of no-ops"
        kept = [curve[gain][0] for gain in gains]
        width, style = (1.3, "--") if name in OTHERS else (2.8, "-")
        axes.plot(gains, kept, style, color=colour, linewidth=width, marker=marker, markersize=4, label=label)
    axes.axvspan(-0.003, 0.02, color="#f1f1f1", zorder=0)
    axes.text(0.0085, 0.97, "under the\n2% asked for", ha="center", va="top", fontsize=8, color="#555555")
    axes.set(xlabel="True gain", ylabel="Changes kept", xlim=(-0.003, 0.153), ylim=(-0.02, 1.03))
    axes.set_title("How often a change is kept, on noise recorded on a busy machine", loc="left")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9, labelspacing=1.1)
    figure.savefig(path, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replays", type=int, default=1000, help="for each cell")
    parser.add_argument("--plot", type=Path, help="where to save the plot of the busy trace")
    options = parser.parse_args()
    if options.replays < 5:
        parser.error("--replays must be at least 5")

    busy, noises = recorded("busy"), traces()
    curves = {name: {gain: rate(rule, busy, gain, options.replays) for gain in GAINS} for name, rule in RULES.items()}
    rows = [[name, *(kept_in(*curve[gain]) for gain in TABLE_GAINS)] for name, curve in curves.items()]
    header = ["rule", *(f"gain {gain:.0%}" for gain in TABLE_GAINS)]
    print_table("The busy trace; kept this often, in this many runs:", header, rows)
    if options.plot:
        plot(curves, options.plot)
    for method in (SHARED, SOLO):
        print_scores(method, noises, options.replays)
    print_others(noises, options.replays)
    print_variants(busy, options.replays)


if __name__ == "__main__":
    main()
