"""What a series has paid its proposer."""

import math
from dataclasses import dataclass

from referee.core.ledger.records import Proposed, Trial
from referee.core.ledger.series import Series
from referee.core.model.values import Usage


@dataclass(frozen=True)
class Spent:
    """What the proposer has used, and for how many trials that is unknown."""

    cost: float
    tokens: int
    unknown_cost: int
    unknown_tokens: int


def spent(series: Series) -> Spent:
    paid: list[Trial | Proposed] = [*series.trials, *series.waiting.values()]
    usages = [] if series.config.proposer.patches else [each.usage for each in paid]
    costs = [usage.cost for usage in usages if usage and usage.cost is not None]
    tokens = [
        usage.input_tokens + usage.output_tokens
        for usage in usages
        if usage and usage.input_tokens is not None and usage.output_tokens is not None
    ]
    others = [
        *series.usage_outside_trials,
        (series.stopped and series.stopped.usage) or Usage(),
    ]  # DONE is paid for too
    return Spent(
        cost=round(math.fsum(costs) + sum(each.cost or 0 for each in others), 9),
        tokens=sum(tokens) + sum((each.input_tokens or 0) + (each.output_tokens or 0) for each in others),
        unknown_cost=len(usages) - len(costs),
        unknown_tokens=len(usages) - len(tokens),
    )


def total(usages: list[Usage | None]) -> Usage | None:
    """A figure is unknown only if none of them has it."""
    known = [usage.model_dump(exclude_none=True) for usage in usages if usage]
    names = {name for each in known for name in each}
    return Usage(**{name: sum(each.get(name, 0) for each in known) for name in names}) if known else None
