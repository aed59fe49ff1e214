"""Tree search: a proposal may start from any sound candidate, also from one that was worse than the best.

The possible parents are ranked by promise, and the one with the lowest `rank * (1 + tries) ** TRIES_EXPONENT` is next.
Ranks have no unit, so the rule is the same for any metric, and for gains of any size.
"""

from collections import Counter
from collections.abc import Sequence

from referee.core.ledger.lineage import Lineage
from referee.core.ledger.records import Proposed
from referee.core.search.policies.choice import ParentChoice

TRIES_EXPONENT = 2
"""In simulation, a lower one gains more where there is no dip, but leaves some searches stuck in front of one."""
MAX_RELATIVES = 3
MAX_EXHAUSTED_IN_A_ROW = 3


class Explore:
    builds_on_discards = True

    def parents(self, lineage: Lineage) -> list[str]:
        """Returns the best, and then the others by promise: their estimated gain, less its standard error."""
        others = [commit for commit in lineage.sound_commits if commit != lineage.best]
        others.sort(key=lambda commit: lineage.standard_error(commit) - lineage.estimated_gain(commit))
        return [lineage.best, *others]

    def choose(self, lineage: Lineage, under_way: Sequence[str]) -> ParentChoice:
        ranked = self._with_ideas_left(lineage) or [lineage.best]
        tries = Counter([*under_way, *(proposed.reference for proposed in lineage.proposals.values())])
        costs = {commit: rank * (1 + tries[commit]) ** TRIES_EXPONENT for rank, commit in enumerate(ranked, 1)}
        parent = min(ranked, key=costs.__getitem__)
        parents = self.parents(lineage)
        relatives = _relatives(lineage, parent, parents)
        return ParentChoice(parent, parents.index(parent) + 1, len(parents), tries[parent], relatives)

    def rebase_targets(self, lineage: Lineage, proposed: Proposed) -> list[str]:
        if proposed.reference not in self.parents(lineage):
            return [lineage.best]
        # Proposers that work at once may each improve the same parent. Where the changes merge, both gains count.
        steps_since = [step for step in lineage.path(lineage.best) if step.elapsed > proposed.began]
        if any(step.reference == proposed.reference for step in steps_since):
            return [lineage.best, proposed.reference]
        return [proposed.reference]

    def is_exhausted(self, lineage: Lineage) -> bool:
        return lineage.exhausted_in_a_row >= MAX_EXHAUSTED_IN_A_ROW or not self._with_ideas_left(lineage)

    def _with_ideas_left(self, lineage: Lineage) -> list[str]:
        exhausted = {answer.reference for answer in lineage.exhausted}
        return [commit for commit in self.parents(lineage) if commit not in exhausted]


def _relatives(lineage: Lineage, parent: str, by_promise: list[str]) -> tuple[str, ...]:
    """Picks the most promising commits that the parent does not hold, and of which none descends from another."""
    relatives: list[str] = []
    for commit in by_promise:
        is_known = any(lineage.holds(known, commit) for known in (parent, *relatives))
        if not is_known and not any(lineage.holds(commit, relative) for relative in relatives):
            relatives.append(commit)
        if len(relatives) == MAX_RELATIVES:
            break
    return tuple(relatives)
