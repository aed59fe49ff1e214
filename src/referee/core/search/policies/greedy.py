"""Hill climbing: every candidate is a change to the best so far."""

from collections.abc import Sequence

from referee.core.ledger.lineage import Lineage
from referee.core.ledger.records import Proposed
from referee.core.search.policies.choice import ParentChoice


class Greedy:
    builds_on_discards = False

    def parents(self, lineage: Lineage) -> list[str]:
        return [lineage.best]

    def choose(self, lineage: Lineage, under_way: Sequence[str]) -> ParentChoice:
        return ParentChoice(lineage.best)

    def rebase_targets(self, lineage: Lineage, proposed: Proposed) -> list[str]:
        return [lineage.best]

    def is_exhausted(self, lineage: Lineage) -> bool:
        return bool(lineage.exhausted)
