"""The keeps that a verification still means to deliver, and those that it has dropped so far."""

from collections.abc import Iterable

from referee.core.ledger.records import Drop, DropReason, Excluded, Revoked, Trial
from referee.core.model.values import Contribution
from referee.core.search.verification_requests import Verifier


class Selection:
    """Nothing here is final until the verification is recorded."""

    def __init__(self, verifier: Verifier) -> None:
        self.verifier = verifier
        self.drops: dict[int, Revoked | Excluded] = {}
        self.measured: dict[int, Contribution] = {}
        """What ablation has found out about each keep, by trial number."""
        self.ablated: set[int] = set()
        """These trials have had their turn in ablation, or need none."""
        self._drop_dependents(Revoked, "a change that was dropped")

    @property
    def keeps(self) -> list[Trial]:
        """The keeps, each after its stepping stones. A drop may move them to another branch of the search."""
        return self.verifier.series.lineage.standing_without(self.drops)

    @property
    def gains(self) -> list[Trial]:
        return [keep for keep in self.keeps if keep.reason == "gain"]

    @property
    def commit(self) -> str:
        """The baseline with the keeps applied."""
        return self.verifier.stack(self.keeps)[0]

    def drop(self, drop: Revoked | Excluded) -> list[int]:
        """Drops a keep, and those that do not apply without it. Returns the numbers of them all."""
        self.drops[drop.number] = drop
        return [drop.number, *self._drop_dependents(type(drop), f"trial {drop.number}")]

    def _drop_dependents(self, record_type: type[Revoked] | type[Excluded], missing: str) -> list[int]:
        numbers = [keep.number for keep in self.verifier.stack(self.keeps)[1]]
        for number in numbers:
            detail = f"it does not apply without {missing}"
            self.drops[number] = record_type(number=number, reason=DropReason.DEPENDENT, detail=detail)
        if numbers:
            return numbers + self._drop_dependents(record_type, missing)
        return []

    def restore(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            self.drops.pop(number, None)

    def contributions(self) -> list[Contribution]:
        """Returns an entry for every keep and stepping stone, including those that were dropped earlier."""
        series = self.verifier.series
        drops: dict[int, Drop] = {**series.lineage.drops, **self.drops}
        contributions = []
        for keep in series.changes:
            contribution = self.measured.get(keep.number, Contribution(number=keep.number))
            if drop := drops.get(keep.number):
                # A keep that was measured and stayed may be dropped later for a reason that those runs do not show.
                evidence = contribution.held_out if drop.reason is DropReason.NO_GAIN else None
                contribution = Contribution(number=keep.number, dropped=True, note=drop.detail, held_out=evidence)
            contributions.append(contribution)
        return contributions
