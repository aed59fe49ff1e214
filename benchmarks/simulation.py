"""Whole series on the scripted executor, through the real coordinator, judge and verification.

    python benchmarks/simulation.py [--series 1000] [--first 0] [--scenario mixed] [--search greedy] [--misses]

Every change's true effect is known, so the branch can be scored. Nothing is timed: series N is the same on any
machine, and `--first N --series 1 --misses` shows it alone.
"""

import argparse
import math
import random
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from referee.core.judging.judge import Judge
from referee.core.judging.scripted_executor import Script
from referee.core.ledger.series import Series
from referee.core.methods.pairing.comparison import DRAWS
from referee.core.operations import start
from referee.core.proposers import Proposal
from referee.core.proposers.runner import Assignment
from referee.core.search import loop, verification
from referee.core.search.coordinator import Coordinator
from simulation_world import HELD_OUT, TUNING, Change, InMemoryRepository, World
from workbench import Repository, heading, row, scratch

TRIALS = 6
KINDS = {"no-op": 35, "gain": 25, "loss": 5, "rare slow seed": 12, "changed output": 12, "flaky": 6, "overfitted": 5}


def draw_change(rng: random.Random, held_out: bool) -> Change:
    """Draw a random change. All but no-ops and losses look like a gain of 1% to 30% on most runs."""
    (kind,) = rng.choices(list(KINDS), list(KINDS.values()))
    cost, share = 1 - 0.01 * 30 ** rng.random(), rng.uniform(0.1, 0.2)
    match kind:
        case "gain":
            return Change(kind, cost)
        case "loss":
            return Change(kind, 1 / cost)
        case "rare slow seed":  # 10% to 50% dearer in total
            slow_cost = 1 + (rng.uniform(1.1, 1.5) / cost - 1) / share
            return Change(kind, cost, slow_share=share, slow_cost=slow_cost, sleeps=rng.random() < 0.5)
        case "changed output":
            where = (HELD_OUT,) if held_out and rng.random() < 0.5 else (TUNING, HELD_OUT)
            return Change(kind, cost, wrong_share=rng.choice((share, 1)), wrong_on=where)
        case "flaky":
            return Change(kind, cost, crash_share=share)
        case "overfitted" if held_out:
            return Change(kind, cost, held_out_cost=1)
    return Change("no-op")


def mixed(rng: random.Random) -> World:
    method, held_out = rng.choice(("shared", "shared", "solo", "exact")), rng.random() < 2 / 3
    changes = [draw_change(rng, held_out) for _ in range(TRIALS)]
    return World(changes, method, rng.choice(("idle", "busy")), held_out, rng)


def small_gains(rng: random.Random, combine: bool = True) -> World:
    changes = [Change("gain", 0.99), Change("no-op")] * 10
    rng.shuffle(changes)
    return World(changes, "shared", rng.choice(("idle", "busy")), True, rng, {"combine": combine}, offers_all=True)


def no_gains(rng: random.Random) -> World:
    """Whatever such a series delivers is false."""
    changes = [rng.choice((Change("no-op"), Change("no-op"), Change("loss", 1.03))) for _ in range(20)]
    return World(changes, rng.choice(("shared", "solo")), rng.choice(("idle", "busy")), False, rng)


SCENARIOS: dict[str, Callable[[random.Random], World]] = {
    "mixed": mixed,
    "no-gains": no_gains,
    "small": small_gains,
    "small-apart": partial(small_gains, combine=False),
}


@dataclass(frozen=True)
class Outcome:
    number: int
    world: World
    delivered: dict[int, Change]
    offered: dict[int, Change]
    """The true, harmless gains that clear min_gain."""
    kept: list[int]
    story: str

    @property
    def no_better(self) -> bool:
        return bool(self.delivered) and math.prod(change.mean_cost() for change in self.delivered.values()) >= 1

    @property
    def harmful(self) -> bool:
        return any(change.harmful for change in self.delivered.values())

    def gain(self, numbers: list[int] | dict[int, Change]) -> float:
        """Sum the gains on offer among these trials, as log ratios."""
        return sum(-math.log(change.cost) for number, change in self.offered.items() if number in numbers)


def overrides(world: World) -> dict[str, object]:
    metric = {"metric.better": "lower"} if world.method == "exact" else {"metric.name": "wall_time"}
    return {
        **metric,
        "metric.command": TUNING,
        "metric.held_out": HELD_OUT if world.held_out else None,
        "metric.method": "solo" if world.method == "solo" else "auto",
        "same_output": True,
        "proposer.command": "true",
        "budget.trials": len(world.changes),
        "budget.stall": "unlimited",
        **world.config,
    }


def play(plan: start.Plan, world: World) -> tuple[Series, InMemoryRepository]:
    series = start.create(plan)
    repository = InMemoryRepository(plan.repository, series.base)
    coordinator, script = Coordinator(series), Script(world.play, repository=repository)
    coordinator.repository, coordinator.clock = repository, script.clock
    coordinator.briefs.assignment_fields = lambda *_: {"brief": ""}  # Nobody reads it.
    judge = Judge(coordinator.site, script.opened)

    def propose(assignment: Assignment) -> Proposal:
        tree = repository.holding([*repository.files(assignment.best), f"change{assignment.number}"])
        return Proposal(world.changes[assignment.number - 1].kind, tree)

    loop.search(coordinator, propose, judge.judge)
    verification.verify(coordinator, judge.judge)
    coordinator.update_branch()
    return series, repository


def outcomes(folder: Path, scenario: str, numbers: range, search: str = "greedy") -> Iterator[Outcome]:
    project = Repository(folder / "project")
    plans: dict[str, start.Plan] = {}  # planning is slow, so series with the same settings share a plan
    project.commit({})
    for number in numbers:
        world = SCENARIOS[scenario](random.Random(number))
        world.config["search"] = search
        DRAWS.seed(f"draws {number}")
        key = ascii(overrides(world))
        if key not in plans:
            plans[key] = start.plan(None, overrides(world), project.root)
        series, repository = play(plans[key], world)
        branch = repository.find(f"refs/heads/{series.started.branch}")
        assert series.baseline and branch
        least = 0 if world.offers_all else series.baseline.metric.least_gain
        changes = enumerate(world.changes, 1)
        offered = {trial: change for trial, change in changes if change.kind == "gain" and 1 - change.cost >= least}
        kept = [part.number for trial in series.lineage.path(series.best) for part in series.parts(trial)]
        yield Outcome(number, world, world.present(repository.files(branch)), offered, kept, _story(series, world))
        shutil.rmtree(series.directory)


def _story(series: Series, world: World) -> str:
    assert series.verification
    notes = {}
    for contribution in series.verification.contributions:
        dropped = "dropped " if contribution.dropped else ""
        notes[contribution.number] = f"; {dropped}{contribution.note}"
    lines = []
    for trial in series.trials:
        change = world.changes[trial.number - 1]
        note = notes.get(trial.number, "")
        origin = f"{trial.number}, from {series.lineage.parent(trial.number)}"
        lines.append(f"  {origin}: {change.kind} {change.cost:.3f}: {trial.reason}, {trial.detail}{note}")
    for attempt in series.verification.attempts or [series.verification]:
        lines.append(f"  {attempt.status}: {attempt.reason}")
    return "\n".join(lines)


def reached(results: list[Outcome]) -> float:
    """Return the share of the gain on offer that is on the branch."""
    offered = sum(outcome.gain(outcome.offered) for outcome in results)
    delivered = sum(outcome.gain(outcome.delivered) for outcome in results)
    return delivered / offered if offered else 0.0


def print_table(results: list[Outcome]) -> None:
    groups: dict[str, list[Outcome]] = {}
    for outcome in results:
        world = outcome.world
        name = world.method if world.method == "exact" else f"{world.method}, {world.noise}"
        groups.setdefault(name, []).append(outcome)
    heading("method", "series", "improved", "no better", "with a harmful change", "gain kept", "gain on the branch")
    for name, group in [*sorted(groups.items()), ("all", results)]:
        improved = sum(1 for outcome in group if outcome.delivered)
        no_better = sum(1 for outcome in group if outcome.no_better)
        harmful = sum(1 for outcome in group if outcome.harmful)
        # What would be on the branch if verification dropped nothing.
        kept = reached([replace(outcome, delivered=dict.fromkeys(outcome.kept, Change(""))) for outcome in group])
        row(name, len(group), improved, no_better, harmful, f"{kept:.1%}", f"{reached(group):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the number, and seed, of the first series")
    parser.add_argument("--scenario", choices=SCENARIOS, default="mixed")
    parser.add_argument("--search", choices=("greedy", "explore"), default="greedy")
    parser.add_argument("--misses", action="store_true", help="tell each series that does harm or loses a gain")
    options = parser.parse_args()
    results = []
    with scratch() as folder:
        for outcome in outcomes(
            folder, options.scenario, range(options.first, options.first + options.series), options.search
        ):
            results.append(outcome)
            lost_a_gain = outcome.offered.keys() - outcome.delivered.keys()
            if options.misses and (outcome.harmful or outcome.no_better or lost_a_gain):
                world = outcome.world
                print(f"{outcome.number}: {world.method}, {world.noise}; delivered {list(outcome.delivered)}")
                print(outcome.story, flush=True)
    print_table(results)


if __name__ == "__main__":
    main()
