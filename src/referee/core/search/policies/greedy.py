"""Hill climbing: every candidate is a change to the best so far."""

from referee.core.ledger.lineage import Lineage
from referee.core.ledger.records import Proposed, Trial


class Greedy:
    def parent(self, lineage: Lineage) -> str:
        return lineage.best

    def rebase_target(self, lineage: Lineage, proposed: Proposed) -> str:
        return lineage.best

    def to_verify(self, lineage: Lineage) -> list[Trial]:
        return lineage.standing
