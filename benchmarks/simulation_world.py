"""A made-up program whose true costs are known, on a host with recorded noise, in a repository held in memory."""

import hashlib
import math
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from referee.core.judging.scripted_executor import ScriptedCall, ScriptedRun
from referee.core.system import git
from replay_noise import Trace, recorded

TUNING, HELD_OUT = "bench tuning $REFEREE_SEED", "bench held-out $REFEREE_SEED"
FLUKES = 0.005
"""The share of all runs, whatever the commit, whose value is off by up to a third."""
_recorded = cache(recorded)


@dataclass(frozen=True)
class Change:
    """A proposal with known effects. Costs are ratios to the cost without it, and shares are of the seeds."""

    kind: str
    cost: float = 1.0
    held_out_cost: float | None = None
    slow_share: float = 0.0
    slow_cost: float = 1.0
    sleeps: bool = False
    """Whether its slow seeds spend the extra time asleep, and not computing."""
    wrong_share: float = 0.0
    wrong_on: tuple[str, ...] = (TUNING, HELD_OUT)
    crash_share: float = 0.0
    """The share of runs that crash, whatever the seed."""

    def usual_cost(self, command: str) -> float:
        if command == HELD_OUT and self.held_out_cost:
            return self.held_out_cost
        return self.cost

    def mean_cost(self, command: str = TUNING) -> float:
        return self.usual_cost(command) * (1 + self.slow_share * (self.slow_cost - 1))

    @property
    def harmful(self) -> bool:
        return bool(self.slow_share or self.wrong_share or self.crash_share or self.cost > 1)


@dataclass
class World:
    """One series. Each change is a file of its own, so any of them can be left out or combined."""

    changes: list[Change]
    method: str
    """shared or solo for a time, and exact for a count."""
    noise: str
    held_out: bool
    rng: random.Random
    config: dict[str, Any] = field(default_factory=dict)
    """Overrides, by dotted key."""
    offers_all: bool = False
    """Gains under min_gain count as on offer too."""

    def __post_init__(self) -> None:
        self._trace: Trace = _recorded(self.noise)
        self._run = 2 * self.rng.randrange(len(self._trace.solo))
        self._seed = 0

    def present(self, files: Iterable[str]) -> dict[int, Change]:
        """Return the changes that these files stand for, by trial number."""
        numbers = (int(name.removeprefix("change")) for name in files if name.startswith("change"))
        return {number: self.changes[number - 1] for number in numbers}

    def play(self, call: ScriptedCall) -> ScriptedRun:
        work, waiting, answer, crashed = 1.0, 0.0, 0, False
        for number, change in self.present(call.files).items():
            work *= change.usual_cost(call.command)
            draw = random.Random(call.seed + number).random() if change.slow_share or change.wrong_share else 1
            if draw < change.slow_share and change.sleeps and self.method != "exact":
                waiting += change.slow_cost - 1
            elif draw < change.slow_share:
                work *= change.slow_cost
            if draw < change.wrong_share and call.command in change.wrong_on:
                answer += 1
            if self.rng.random() < change.crash_share:
                crashed = True
        if self.rng.random() < FLUKES:
            work *= math.exp(self.rng.uniform(-0.3, 0.3))
        if self.method == "exact":
            return ScriptedRun(f"answer {answer}\nMETRIC steps={round(10**6 * work)}\n", exit_code=int(crashed))
        cpu, queued = (work * seconds for seconds in self._next_run(call))
        return ScriptedRun(f"answer {answer}\n", cpu, asleep=waiting * cpu, queued=queued, exit_code=int(crashed))

    def _next_run(self, call: ScriptedCall) -> tuple[float, float]:
        """Return the seconds on a core and waiting for one. The two runs of a pair come from one recorded row."""
        self._run += 1
        if call.seed != self._seed and self._run % 2 == 1:  # a new pair starts on a new row
            self._run += 1
        self._seed = call.seed
        trace = self._trace
        at = divmod(self._run % trace.solo.size, 2)
        if call.shared:
            return float(trace.shared[at]), 0.0
        assert trace.stretch is not None
        wall = float(trace.solo[at])
        cpu = wall / max(float(trace.stretch[at]), 1)
        return cpu, wall - cpu


class InMemoryRepository(git.Repository):
    """Stands in for git, whose processes would take most of a series' time. Files are empty."""

    def __init__(self, real: git.Repository, base: str) -> None:
        super().__init__(real.root, real.git_dir)
        vars(self).update(trees={}, commits={}, refs={})
        self.commits[base] = self.holding(())

    def holding(self, names: Iterable[str]) -> str:
        files = frozenset(names)
        tree = _digest(sorted(files))
        self.trees[tree] = files
        return tree

    def tree(self, commit: str) -> str:
        return self.commits.get(commit, commit)

    def files(self, tree: str) -> dict[str, tuple[str, str]]:
        return dict.fromkeys(sorted(self.trees[self.tree(tree)]), ("100644", git.EMPTY_BLOBS[0]))

    def changes(self, old: str, new: str) -> list[git.TreeChange]:
        before, after, absent = self.files(old), self.files(new), (git.ABSENT, "")
        sides = {path: (before.get(path, absent), after.get(path, absent)) for path in before.keys() ^ after.keys()}
        return [git.TreeChange(path, a[0], b[0], a[1], b[1]) for path, (a, b) in sorted(sides.items())]

    def replay_change(self, old: str, new: str, onto: str) -> str:
        return self.holding({*self.files(onto), *(self.files(new).keys() - self.files(old).keys())})

    def commit(self, tree: str, parent: str | None, message: str) -> str:
        commit = _digest((tree, parent, message))
        self.commits[commit] = tree
        return commit

    def find(self, ref: str) -> str | None:
        return self.refs.get(ref)

    def set_ref(self, ref: str, commit: str) -> None:
        self.refs[ref] = commit

    def run(self, *args: str, stdin: bytes = b"", check: bool = True, env: Mapping[str, str] | None = None) -> bytes:
        if args[0] == "update-ref":
            self.set_ref(*args[1:3])
        return b""


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:40]
