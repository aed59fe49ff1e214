"""Gets the challenger's scripts for a result: from the ledger, or else from the agent, within the series' budget."""

import math
from collections.abc import Callable

from referee.core.guards import challenger as challenger_guard
from referee.core.guards import runner
from referee.core.ledger.records import Challenged, Trial
from referee.core.model.challenges import Challenge
from referee.core.proposers import challenger_brief
from referee.core.proposers.challenger import ChallengerAnswer
from referee.core.proposers.held_out import HeldOut
from referee.core.proposers.runner import Assignment
from referee.core.search.coordinator import Coordinator
from referee.core.system.signals import defer_signals

ChallengeFunction = Callable[[Assignment], ChallengerAnswer]


class ChallengeSource:
    """Serves one verification. A result that is a part of one which was challenged gets the same scripts again."""

    def __init__(self, coordinator: Coordinator, ask: ChallengeFunction) -> None:
        self._coordinator = coordinator
        self._series = coordinator.series
        self._ask = ask
        self._earlier_records = len(self._series.challenges)

    def for_result(self, commit: str, keeps: list[Trial], seconds: float) -> Challenge | None:
        """Returns None if no challenger was asked for."""
        config = self._series.config
        if not (config.challenger and runner.is_enabled(challenger_guard.GUARD, config)):
            return None
        numbers = [keep.number for keep in keeps]
        if record := self._record_covering(numbers):
            shortfall = record.shortfall
        else:
            shortfall = self._why_unaffordable(seconds) or self._obtain(commit, numbers, seconds).shortfall
        return Challenge(scripts=self._series.challenge_scripts, shortfall=shortfall)

    def _record_covering(self, numbers: list[int]) -> Challenged | None:
        for index, record in reversed(list(enumerate(self._series.challenges))):
            is_worth_retrying = record.may_ask_again and index < self._earlier_records
            if set(numbers) <= set(record.keeps) and not is_worth_retrying:
                return record
        return None

    def _why_unaffordable(self, seconds: float) -> str | None:
        limits, used = self._series.config.budget, self._coordinator.budget.spent
        for key, limit, spent, unknown in (
            ("cost", limits.cost, used.cost, used.unknown_cost),
            ("tokens", limits.tokens, used.tokens, used.unknown_tokens),
        ):
            if spent >= limit:
                return f"the challenger was not asked, since budget.{key} was spent"
            if unknown and math.isfinite(limit):
                return f"the challenger was not asked, since what is left of budget.{key} is unknown"
        return "the challenger was not asked, since no time was left" if seconds < 1 else None

    def _obtain(self, commit: str, numbers: list[int], seconds: float) -> Challenged:
        coordinator, series = self._coordinator, self._series
        limits, used = series.config.budget, coordinator.budget.spent
        held_out = HeldOut(series.started.evaluator, coordinator.repository)
        diff = coordinator.repository.diff(series.base, commit)
        assignment = Assignment(
            evaluator=series.evaluator,
            site=coordinator.site,
            directory=series.directory,
            number=0,
            best=commit,
            brief=challenger_brief.write(series, diff, held_out),
            diffs={"result": diff},
            config_file=coordinator.briefs.config_path(),
            seconds=seconds,
            cost_left=limits.cost - used.cost,
            tokens_left=limits.tokens - used.tokens,
        )
        answer = self._ask(assignment)
        with defer_signals():
            record = Challenged(
                **dict(answer.challenge),
                commit=commit,
                keeps=numbers,
                usage=answer.usage,
                may_ask_again=answer.may_ask_again,
            )
            coordinator.record(record)
        return record
