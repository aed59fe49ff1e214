"""What the guards share while they examine one candidate."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from referee.configs.schema import Config
from referee.core.behaviour import changed_code
from referee.core.behaviour.calls import Call, round_robin
from referee.core.behaviour.command_replayer import CommandReplayer
from referee.core.behaviour.corpus import Corpus
from referee.core.behaviour.difference import Tolerance
from referee.core.behaviour.differential_testing import DifferentialTester
from referee.core.behaviour.input_search import InputSearch
from referee.core.behaviour.outcome_pair import OutcomePair
from referee.core.behaviour.python_replayer import Fields, PythonReplayer
from referee.core.behaviour.replayer import Replayer, Version
from referee.core.model.behaviour import BehaviourEvidence
from referee.core.model.challenges import Challenge
from referee.core.system.git import Repository
from referee.core.workspace.shell import Place

Stage = Literal["screening", "keep", "verification"]
"""Screening comes before any measuring, and must be quick. The other two examine a candidate that has won."""


@dataclass
class GuardContext:
    """A candidate is compared with the baseline, not with the best, so that small differences cannot add up."""

    config: Config
    repository: Repository
    baseline: Version
    candidate: Version
    parent: Version | None
    """The candidate was made from this commit. It is None if that is the baseline."""
    load_corpus: Callable[[], Corpus]
    untimed_place: Callable[[str, str], AbstractContextManager[Place]]
    """See `Executor.untimed_place`."""
    time_left: Callable[[], float]
    seed: int
    counterexamples: Sequence[str] = ()
    discoveries: Sequence[str] = ()
    """These two come from earlier verdicts of the series: see `BehaviourEvidence`."""
    challenge: Challenge | None = None
    stage: Stage = "screening"
    evidence: BehaviourEvidence | None = None
    difference: OutcomePair | None = None
    _replayers: list[Replayer] = field(default_factory=list)

    @cached_property
    def change(self) -> changed_code.Change:
        return changed_code.between(self.repository, (self.parent or self.baseline).commit, self.candidate.commit)

    @cached_property
    def corpus(self) -> Corpus:
        return self.load_corpus()

    @cached_property
    def random(self) -> random.Random:
        return random.Random(self.seed)

    @cached_property
    def tester(self) -> DifferentialTester:
        settings = self.config.same_behaviour
        tolerance = Tolerance(settings.tolerance, settings.absolute_tolerance) if settings else Tolerance()
        fields: Fields = dict(self.corpus.fields)

        def replayer(version: Version) -> Replayer:
            is_baseline = version is self.baseline
            made: Replayer
            if self.corpus.python:
                made = PythonReplayer(
                    version,
                    self.corpus.python,
                    fields,
                    is_baseline=is_baseline,
                    seed=self.seed,
                    has_tolerance=bool(tolerance),
                    change=self.change if version is self.candidate else None,
                )
            else:
                made = CommandReplayer(
                    version,
                    set(self.corpus.unconfined),
                    is_baseline=is_baseline,
                    seed=self.seed,
                    watched=self.change.added if version is self.candidate else None,
                )
            self._replayers.append(made)
            return made

        parent = replayer(self.parent) if self.parent else None
        return DifferentialTester(replayer(self.baseline), replayer(self.candidate), parent, tolerance, self.seed)

    @cached_property
    def search(self) -> InputSearch:
        return InputSearch(self.tester, self.corpus, self.change, self.random)

    @property
    def python_replayers(self) -> tuple[PythonReplayer, PythonReplayer]:
        """These are the baseline's and the candidate's. Only a guard that needs recorded calls may ask for them."""
        baseline, candidate = self.tester.baseline, self.tester.candidate
        assert isinstance(baseline, PythonReplayer) and isinstance(candidate, PythonReplayer)
        return baseline, candidate

    def needs_recorded_calls(self) -> str | None:
        """Gives the reason to skip a guard that works on Python's objects, if there is one."""
        return None if self.corpus.python else "it needs recorded Python calls (same_behaviour.record)"

    def seconds(self, usual: float) -> float:
        """Gives the time for a piece of work that takes `usual` in a trial. Verification takes twice as long."""
        return min(usual * (2 if self.stage == "verification" else 1), self.time_left() / 20)

    def sample(self, most: int, *, longest: float = 0.05) -> list[Call]:
        """Picks quick recorded calls of as many names as it can, of those that are likely to reach the change."""
        pool = [call for call in self.search.likely_to_reach() if not call["leaks"]]
        pool = [call for call in pool if not call["raises"]]
        quick = [call for call in pool if call["seconds"] <= longest]
        pool = quick or sorted(pool, key=lambda call: call["seconds"])[:3]
        self.random.shuffle(pool)
        return [call | {"limit": self.corpus.limit} for call in round_robin(pool)[:most]]

    @contextmanager
    def replaying(self) -> Iterator[None]:
        """Ends the replayers' processes afterwards, and gives their checkouts back."""
        with ExitStack() as outer:
            try:
                yield
            finally:
                for replayer in self._replayers:
                    outer.push(replayer)
