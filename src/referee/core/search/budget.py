"""Decides whether another trial may start. Every limit is checked here, before anything is spent."""

import math
from collections.abc import Collection
from typing import Protocol

from referee.configs.units import format_duration
from referee.core.ledger.folder import STOP_FILE
from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.ledger.spending import Spent, spent
from referee.core.model.text import counted
from referee.core.model.values import Limits, StopReason
from referee.core.search.time_limits import finite_or
from referee.core.system import progress

MAX_FAILURES = 3
CHALLENGER_SHARE = 0.2
"""With a challenger, the search leaves it this share of the cost and of the tokens."""


class Reservation(Protocol):
    """What a proposer that is at work may still spend."""

    @property
    def cost_left(self) -> float: ...

    @property
    def tokens_left(self) -> float: ...


class Budget:
    """The limits of a series, and what is left of them at the moment `now` of its clock."""

    def __init__(self, series: Series, now: float) -> None:
        self.series = series
        self.config = series.config.budget
        self.now = now
        share = 1 - CHALLENGER_SHARE if series.config.challenger else 1
        self.search_cost, self.search_tokens = self.config.cost * share, self.config.tokens * share
        self.limits = series.baseline.limits if series.baseline else Limits()

    @property
    def search_ends(self) -> float:
        """The moment at which the reserve for verification begins."""
        return self.limits.time - finite_or(self.limits.reserve)

    @property
    def max_trials(self) -> float:
        return min(self.config.trials, self.series.started.proposals or math.inf)

    @property
    def _recent_trials(self) -> list[Trial]:
        """An extension starts counting stalls and failures afresh."""
        return self.series.trials[self.series.extended_after :]

    @property
    def trials_without_gain(self) -> int:
        count = 0
        for trial in reversed(self._recent_trials):
            if trial.reason == "gain":
                break
            if trial.reason != "conflict":
                count += 1
        return count

    @property
    def spent(self) -> Spent:
        return spent(self.series)

    @property
    def why_unenforceable(self) -> str | None:
        """Says why a limit on the proposer's spending can no longer be enforced, if that is so."""
        config, used = self.config, self.spent
        if used.unknown_cost and not math.isinf(config.cost):
            problem = f"The cost of {counted(used.unknown_cost, 'trial')} is unknown, so budget.cost"
        elif used.unknown_tokens and not math.isinf(config.tokens):
            problem = f"The tokens of {counted(used.unknown_tokens, 'trial')} are unknown, so budget.tokens"
        else:
            return None
        if self.series.config.proposer.command:
            advice = "Have the command write its usage to the file named by $REFEREE_USAGE."
        else:
            advice = f"Bound the series with budget.{'trials' if used.unknown_tokens else 'tokens'} instead."
        return f"{problem} cannot be enforced, and the search stops. {advice}"

    def share(self, at_work: Collection[Reservation]) -> tuple[float, float] | None:
        """Returns the dollars and the tokens to reserve for one more proposer, or None if it must wait."""
        used = self.spent
        cost = self._share_of(self.search_cost, used.cost, [other.cost_left for other in at_work])
        tokens = self._share_of(self.search_tokens, used.tokens, [other.tokens_left for other in at_work])
        return None if cost is None or tokens is None else (cost, tokens)

    def _share_of(self, limit: float, used: float, reserved: list[float]) -> float | None:
        if math.isinf(limit):
            return limit
        left = limit - used - sum(reserved)
        usual = used / max(len(self.series.trials) + len(self.series.waiting), 1)
        if reserved and not 0 < usual <= left:  # The first proposer works alone, to show what a proposal costs.
            return None
        if not usual:
            return left
        idle_proposers = self.series.config.proposer.parallel - len(reserved)
        return min(max(left / idle_proposers, 2 * usual), left)

    def stop_reason(self, under_way: int = 0) -> StopReason | None:
        """Says why no other trial may start, if so. Those that are under way count as if each were to be kept."""
        series, config, used = self.series, self.config, self.spent
        assert series.baseline
        begun = len(series.trials) + under_way
        best = series.lineage.summary(series.best) or series.baseline.summary
        failures = sum(trial.reason == "proposer_failed" for trial in self._recent_trials[-MAX_FAILURES:])
        why_unenforceable = self.why_unenforceable
        reasons: dict[StopReason, bool] = {
            "stopped": (series.directory / STOP_FILE).exists(),
            "target": series.baseline.metric.meets_target(best.values),
            "keeps": len(series.keeps) + under_way >= config.keeps,
            "failures": failures == MAX_FAILURES,
            "exhausted": begun >= (series.started.proposals or math.inf),
            "stall": self.trials_without_gain >= config.stall,
            "trials": begun >= config.trials,
            "cost": used.cost >= self.search_cost or used.tokens >= self.search_tokens or bool(why_unenforceable),
            "time": self.now + finite_or(self.limits.trial_timeout) > self.search_ends,
        }
        reason = next((reason for reason, applies in reasons.items() if applies), None)
        if reason == "cost" and why_unenforceable and not under_way:
            progress.note(why_unenforceable)
        return reason

    def fraction_spent(self) -> float:
        """Returns how much is used of whichever limit is nearest, from 0 to 1."""
        used = self.spent
        fractions = (
            len(self.series.trials) / self.max_trials,
            self.now / self.limits.time,
            used.cost / self.config.cost,
            used.tokens / self.config.tokens,
        )
        return min(max(fractions), 1.0)

    def left(self) -> str:
        """Describes what is left, for the terminal, the brief and the progress artifact."""
        config, used = self.config, self.spent
        parts = []
        if math.isfinite(self.max_trials):
            parts.append(counted(self.max_trials - len(self.series.trials), "trial"))
        if math.isfinite(self.limits.time):
            parts.append(format_duration(max(self.limits.time - self.now, 0)))
        if math.isfinite(config.cost):
            parts.append("dollars unknown" if used.unknown_cost else f"${max(config.cost - used.cost, 0):.2f}")
        if math.isfinite(config.tokens):
            tokens = max(config.tokens - used.tokens, 0)
            parts.append("tokens unknown" if used.unknown_tokens else counted(tokens, "token"))
        return ", ".join(parts) or "unlimited"
