"""Whether another trial may start. Every limit is checked here, before anything is spent."""

import itertools
import math

from referee.configs.units import format_duration
from referee.core.ledger.folder import STOP_FILE
from referee.core.ledger.series import Series
from referee.core.ledger.spending import Spent, spent
from referee.core.model.text import counted
from referee.core.model.values import Limits, StopReason
from referee.core.system import progress

MAX_FAILURES = 3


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
        return sum(1 for _ in itertools.takewhile(lambda trial: trial.reason != "gain", reversed(self.series.trials)))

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

    def stop_reason(self) -> StopReason | None:
        series, config, spent = self.series, self.config, self.spent
        assert series.baseline
        summary = next((trial.summary for trial in reversed(series.keeps) if trial.summary), series.baseline.summary)
        latest = [trial.reason for trial in series.trials[-MAX_FAILURES:]]
        trial_needs = 0 if math.isinf(self.limits.trial_timeout) else self.limits.trial_timeout
        reasons: dict[StopReason, bool] = {
            "stopped": (series.directory / STOP_FILE).exists(),
            "target": series.baseline.metric.meets_target(summary.values),
            "keeps": len(series.keeps) >= config.keeps,
            "failures": latest == ["proposer_failed"] * MAX_FAILURES,
            "exhausted": len(series.trials) >= (series.started.proposals or math.inf),
            "stall": self.stalled >= config.stall,
            "trials": len(series.trials) >= config.trials,
            "cost": spent.cost >= config.cost or spent.tokens >= config.tokens or bool(self.unenforceable),
            "time": self.now + trial_needs > self.search_ends,
        }
        reason = next((reason for reason, applies in reasons.items() if applies), None)
        if reason == "cost" and (why := self.unenforceable):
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
