"""How a series searches. A policy only chooses: it knows nothing of git, the budget or Prefect."""

from typing import Protocol

from referee.configs.schema import Config
from referee.core.ledger.lineage import Lineage
from referee.core.ledger.records import Proposed, Trial
from referee.core.search.policies.greedy import Greedy


class Policy(Protocol):
    """Each answer depends on the lineage alone, so that a resumed series chooses as it would have."""

    def parent(self, lineage: Lineage) -> str:
        """Returns the commit that the next proposal starts from. It must hold no dropped change."""

    def rebase_target(self, lineage: Lineage, proposed: Proposed) -> str:
        """Returns the commit to replay a finished proposal on before it is judged. Its own parent leaves it as is."""

    def to_verify(self, lineage: Lineage) -> list[Trial]:
        """Returns the changes that go to verification, in the order in which they are applied."""


def for_config(config: Config) -> Policy:
    return Greedy()
