"""What a series has paid its proposer."""

import math
from dataclasses import dataclass

from referee.core.ledger.records import Proposed, Trial
from referee.core.ledger.series import Series
from referee.core.model.values import Usage


@dataclass(frozen=True)
class Spent:
    """The dollars and tokens that the proposer has used, and the number of trials for which each is unknown."""

    cost: float
    tokens: int
    unknown_cost: int
    unknown_tokens: int


def spent(series: Series) -> Spent:
    answers: list[Trial | Proposed] = []
    if not series.config.proposer.patches:
        answers = [*series.trials, *series.waiting.values()]
    of_trials = [answer.usage or Usage() for answer in answers]
    with_tokens = [usage for usage in of_trials if None not in (usage.input_tokens, usage.output_tokens)]
    others = series.usage_outside_trials
    paid_but_unknown = others.count(Usage())
    return Spent(
        cost=round(math.fsum(usage.cost or 0 for usage in of_trials + others), 9),
        tokens=sum((usage.input_tokens or 0) + (usage.output_tokens or 0) for usage in with_tokens + others),
        unknown_cost=sum(usage.cost is None for usage in of_trials) + paid_but_unknown,
        unknown_tokens=len(of_trials) - len(with_tokens) + paid_but_unknown,
    )
