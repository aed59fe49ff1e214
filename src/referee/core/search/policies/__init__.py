"""How a series searches. A policy only chooses: it knows nothing of git, the budget or Prefect."""

from collections.abc import Sequence
from typing import Protocol

from referee.configs.schema import Config
from referee.core.ledger.lineage import Lineage
from referee.core.ledger.records import Proposed
from referee.core.search.policies.choice import ParentChoice
from referee.core.search.policies.explore import Explore
from referee.core.search.policies.greedy import Greedy


class Policy(Protocol):
    """Each answer depends on its arguments alone, so that a resumed series chooses as it would have."""

    builds_on_discards: bool
    """Whether a candidate that was not kept may become a parent."""

    def parents(self, lineage: Lineage) -> list[str]:
        """Returns every commit that a proposal may start from. None of them holds a dropped change."""

    def choose(self, lineage: Lineage, under_way: Sequence[str]) -> ParentChoice:
        """Chooses where the next proposal starts. `under_way` has the parent of each that is still being written."""

    def rebase_targets(self, lineage: Lineage, proposed: Proposed) -> list[str]:
        """Returns the commits that a finished proposal may be judged as a change to, the most wanted first."""

    def is_exhausted(self, lineage: Lineage) -> bool:
        """Whether the proposer has run out of ideas so often that the search should end."""


def for_config(config: Config) -> Policy:
    return Explore() if config.search == "explore" else Greedy()
