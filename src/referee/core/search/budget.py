"""Whether another trial may start. Every limit is checked here, before anything is spent."""

import itertools
import math
from collections.abc import Collection
from typing import Protocol

from referee.configs.units import format_duration
from referee.core.ledger.folder import STOP_FILE
from referee.core.ledger.series import Series
from referee.core.ledger.spending import Spent, spent
from referee.core.model.text import counted
from referee.core.model.values import Limits, StopReason
from referee.core.system import progress

MAX_FAILURES = 3


class Reservation(Protocol):
    @property
    def cost_left(self) -> float: ...

    @property
    def tokens_left(self) -> float: ...


class Budget:
    def __init__(self, series: Series, now: float) -> None:
        self.series, self.config, self.now = series, series.config.budget, now
        self.limits = series.baseline.limits if series.baseline else Limits()

    @property
    def search_ends(self) -> float:
        """When the reserve begins."""
        return self.limits.time - (0 if math.isinf(self.limits.reserve) else self.limits.reserve)

    @property
    def stalled(self) -> int:
        recent = (
            each for each in reversed(self.series.trials[self.series.extended_after :]) if each.reason != "conflict"
        )
        return sum(1 for _ in itertools.takewhile(lambda trial: trial.reason != "gain", recent))

    @property
    def spent(self) -> Spent:
        return spent(self.series)

    @property
    def unenforceable(self) -> str | None:
        """Why a limit on the proposer's spending can no longer be held to, if so."""
        config, spent = self.config, self.spent
        if spent.unknown_cost and not math.isinf(config.cost):
            problem = f"The cost of {counted(spent.unknown_cost, 'trial')} is unknown, so budget.cost"
        elif spent.unknown_tokens and not math.isinf(config.tokens):
            problem = f"The tokens of {counted(spent.unknown_tokens, 'trial')} are unknown, so budget.tokens"
        else:
            return None
        if self.series.config.proposer.command:
            advice = "Have the command write its usage to the file named by $REFEREE_USAGE."
        else:
            advice = f"Bound the series with budget.{'trials' if spent.unknown_tokens else 'tokens'} instead."
        return f"{problem} cannot be enforced, and the search stops. {advice}"

    def share(self, proposing: Collection[Reservation]) -> tuple[float, float] | None:
        """The dollars and tokens to reserve for one more proposer. None if it must wait for those at work."""
        spent, free = self.spent, self.series.config.proposer.parallel - len(proposing)
        paid = max(len(self.series.trials) + len(self.series.waiting), 1)
        shares = []
        for limit, used, reserved in (
            (self.config.cost, spent.cost, [each.cost_left for each in proposing]),
            (self.config.tokens, spent.tokens, [each.tokens_left for each in proposing]),
        ):
            left, usual = math.inf if math.isinf(limit) else limit - used - sum(reserved), used / paid
            if not math.isinf(limit) and proposing and not 0 < usual <= left:  # the first shows what one costs
                return None
            shares.append(min(max(left / free, 2 * usual), left) if usual else left)
        return shares[0], shares[1]

    def stop_reason(self, under_way: int = 0) -> StopReason | None:
        """The trials under way count as if each were to be a keep."""
        series, config, spent = self.series, self.config, self.spent
        begun = len(series.trials) + under_way
        assert series.baseline
        summary = next((trial.summary for trial in reversed(series.keeps) if trial.summary), series.baseline.summary)
        latest = [trial.reason for trial in series.trials[series.extended_after :][-MAX_FAILURES:]]
        trial_needs = 0 if math.isinf(self.limits.trial_timeout) else self.limits.trial_timeout
        reasons: dict[StopReason, bool] = {
            "stopped": (series.directory / STOP_FILE).exists(),
            "target": series.baseline.metric.meets_target(summary.values),
            "keeps": len(series.keeps) + under_way >= config.keeps,
            "failures": latest == ["proposer_failed"] * MAX_FAILURES,
            "exhausted": begun >= (series.started.proposals or math.inf),
            "stall": self.stalled >= config.stall,
            "trials": begun >= config.trials,
            "cost": spent.cost >= config.cost or spent.tokens >= config.tokens or bool(self.unenforceable),
            "time": self.now + trial_needs > self.search_ends,
        }
        reason = next((reason for reason, applies in reasons.items() if applies), None)
        if reason == "cost" and not under_way and (why := self.unenforceable):
            progress.note(why)
        return reason

    def left(self) -> str:
        """For the terminal, the brief and the progress artifact."""
        config, spent = self.config, self.spent
        trials = min(config.trials, self.series.started.proposals or math.inf) - len(self.series.trials)
        tokens = max(config.tokens - spent.tokens, 0)
        parts = (
            (trials, counted(trials, "trial")),
            (self.limits.time, format_duration(max(self.limits.time - self.now, 0))),
            (config.cost, "dollars unknown" if spent.unknown_cost else f"${max(config.cost - spent.cost, 0):.2f}"),
            (config.tokens, "tokens unknown" if spent.unknown_tokens else counted(tokens, "token")),
        )
        return ", ".join(text for limit, text in parts if not math.isinf(limit)) or "unlimited"
