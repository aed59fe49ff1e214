"""Sends the requests of one verification to a judge, and keeps track of its time and its measurements."""

from collections.abc import Callable
from typing import Any

from referee.core import methods
from referee.core.judging.request import JudgeRequest, Judgment, Purpose
from referee.core.ledger.records import Trial
from referee.core.model.challenges import Challenge
from referee.core.model.values import Measurement
from referee.core.search import commits
from referee.core.search.challenge import ChallengeFunction, ChallengeSource
from referee.core.search.coordinator import Coordinator
from referee.core.search.time_limits import finite_or
from referee.core.stats import Needs

JudgeFunction = Callable[[JudgeRequest], Judgment]


class Verifier:
    def __init__(self, coordinator: Coordinator, judge: JudgeFunction, challenge: ChallengeFunction) -> None:
        self.coordinator = coordinator
        self.series = coordinator.series
        self.number = len(self.series.verifications) + 1
        self.measurements: list[Measurement] = []
        self._judge = judge
        self._challenges = ChallengeSource(coordinator, challenge)
        self._challenge: Challenge | None = None
        self._requests = 0
        self._counterexamples = self.series.counterexamples(from_verification=True)
        self._stacks: dict[tuple[int, ...], tuple[str, list[Trial]]] = {}
        limits = coordinator.budget.limits
        self._deadline = coordinator.clock.now() + limits.reserve
        self._latest_deadline = self._deadline
        if not self.series.finished:  # A rerun has a whole reserve of its own.
            self._latest_deadline = limits.time
            self._deadline = min(self._deadline, limits.time)

    @property
    def time_left(self) -> float:
        return self._deadline - self.coordinator.clock.now()

    @property
    def held_out_needs(self) -> Needs:
        """What the result must show on the held-out workload."""
        assert self.series.baseline
        default = methods.named(self.series.baseline.method).default_held_out_needs
        return self.series.config.metric.held_out_needs or default

    def stack(self, keeps: list[Trial]) -> tuple[str, list[Trial]]:
        """Applies the keeps to the baseline. Returns the commit, and the keeps that did not apply."""
        numbers = tuple(keep.number for keep in keeps)
        if numbers not in self._stacks:
            commit, left_over = commits.stack(self.series, self.coordinator.repository, keeps)
            if commit not in self.series.lineage.commits:
                self.coordinator.keep_ref(f"stack-{commit[:10]}", commit)
            self._stacks[numbers] = (commit, left_over)
        return self._stacks[numbers]

    def challenge(self, commit: str, keeps: list[Trial]) -> None:
        """Gets the scripts that go with the next requests.

        The challenger may use the time that the search left over, and after that half of what is left of the reserve.
        """
        clock = self.coordinator.clock
        began = clock.now()
        seconds = self._latest_deadline - began - finite_or(self.time_left) / 2
        self._challenge = self._challenges.for_result(commit, keeps, seconds)
        self._deadline = min(self._deadline + clock.now() - began, self._latest_deadline)

    def judge(self, purpose: Purpose, reference: str, candidate: str, seconds: float, **fields: Any) -> Judgment:
        """Has one request judged. `fields` are further fields of the `JudgeRequest`."""
        self._requests += 1
        label = fields.setdefault("label", purpose)
        request = JudgeRequest(
            evaluator=self.series.evaluator,
            reference=reference,
            candidate=candidate,
            purpose=purpose,
            seconds=seconds,
            name=f"{label.replace('_', '-')}-{self.number}.{self._requests}",
            method=self.series.method.name,
            witnesses=self._counterexamples,
            discoveries=self.series.discoveries(),
            challenge=self._challenge,
            **fields,
        )
        judgment = self._judge(request)
        self.measurements += judgment.measurements
        if judgment.verdict and judgment.verdict.behaviour:
            self._counterexamples = list(dict.fromkeys(self._counterexamples + judgment.verdict.behaviour.witnesses))
        return judgment
