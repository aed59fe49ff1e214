"""Finds the keep that made a verification fail."""

from dataclasses import dataclass, field

from referee.core.judging.request import Judgment
from referee.core.ledger.records import DropReason, Revoked, Trial
from referee.core.search.verification_requests import Verifier
from referee.core.system import progress


def drop_reason(rejection: Judgment) -> DropReason:
    if rejection.failed and rejection.verdict:
        return DropReason.for_failure(rejection.verdict.reason)
    return DropReason.NO_GAIN


def find_culprit(verifier: Verifier, keeps: list[Trial], rejection: Judgment, *, held_out: bool) -> Revoked | None:
    """Finds the first keep that does harm of its own, on the workload and the seed that the rejection came from.

    A stepping stone may well be slower, so it is blamed only if it fails in the same way. Otherwise it counts as part
    of the keep that follows it.
    """
    before = verifier.series.base
    for index, keep in enumerate(keeps):
        is_stepping_stone = keep.decision == "discard"
        if is_stepping_stone and not rejection.failed:
            continue
        progress.step(f"looking for the cause: trial {keep.number}")
        after, _ = verifier.stack(keeps[: index + 1])
        seconds = verifier.time_left / (2 * (len(keeps) - index))
        label = f"blame_{keep.number}"
        judgment = verifier.judge(
            "blame", before, after, seconds, needs="no_loss", label=label, held_out=held_out, seed=rejection.seed
        )
        if is_stepping_stone and drop_reason(judgment) != drop_reason(rejection):
            continue
        # A keep that is merely slower does not explain a step that failed.
        if judgment.status == "rejected" and (judgment.failed or not rejection.failed):
            return Revoked(number=keep.number, reason=drop_reason(judgment), detail=f"with it, {judgment.why}")
        before = after
    return None


@dataclass
class SecondChances:
    """A fault that comes and goes can be blamed on a later keep than the one that brought it.

    If the same fault is then traced to an earlier keep, the later one is restored, once.
    """

    _blamed: dict[int, tuple[str, list[int]]] = field(default_factory=dict)
    _restored: set[int] = field(default_factory=set)

    def note(self, number: int, symptom: str, dropped: list[int]) -> None:
        """Notes that a keep was blamed for this symptom, and which keeps were dropped for it."""
        self._blamed[number] = (symptom, dropped)

    def cleared_by(self, culprit: int, symptom: str) -> list[int]:
        """Returns the keeps to restore, now that the symptom has outlived them and has been traced to `culprit`."""
        cleared = []
        for number, (its_symptom, dropped) in self._blamed.items():
            if number > culprit and its_symptom == symptom and number not in self._restored:
                self._restored.add(number)
                cleared += dropped
        return cleared
