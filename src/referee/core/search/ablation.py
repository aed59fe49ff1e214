"""Leaves each gain out in turn, and drops those that add nothing on the held-out workload.

These runs only choose what to verify. The result is verified on other runs.
"""

from collections.abc import Container

from referee.core.ledger.records import DropReason, Revoked, Trial
from referee.core.model.values import Contribution
from referee.core.search import blame
from referee.core.search.surviving_keeps import Selection
from referee.core.stats import Needs
from referee.core.system import progress

SHARE_OF_RESERVE = 0.5
_LONGEST_RESERVE = 1e9
"""This stands in for an unlimited reserve, of which no share could be computed."""


def ablate(selection: Selection, confirmed: Container[int]) -> None:
    """Tests each gain, from the latest on. Those that an earlier verification `confirmed` are not tested again."""
    verifier = selection.verifier
    untested = [gain for gain in selection.gains if gain.number not in confirmed]
    if not untested or len(selection.gains) < 2 or not verifier.series.config.metric.held_out:
        return
    needs = _what_a_gain_needs(selection)
    kept_for_verifying = min(verifier.time_left, _LONGEST_RESERVE) * (1 - SHARE_OF_RESERVE)
    while untested:
        gain = untested[-1]
        # The only gain that is left stands or falls by the verification itself.
        if gain.number in selection.drops or len(selection.gains) < 2:
            untested.pop()
            continue
        progress.step(f"leaving out trial {gain.number}")
        seconds = (verifier.time_left - kept_for_verifying) / len(untested)
        if revocation := _leave_out(selection, gain, needs, seconds):
            selection.drop(revocation)  # If that was another keep, this one is tested again.
        else:
            untested.pop()


def _what_a_gain_needs(selection: Selection) -> Needs:
    """Decides what a change must show on the held-out workload in order to stay.

    By default an exact metric need only not lose there, since that workload may be blind to the changes. If all the
    changes together gain there, it is not blind. Each fixed test or lint finding, though, is a gain of its own.
    """
    verifier, series = selection.verifier, selection.verifier.series
    assert series.baseline
    if series.config.metric.held_out_needs or verifier.held_out_needs == "gain" or series.baseline.metric.counts_cases:
        return verifier.held_out_needs
    seconds = verifier.time_left / 8
    together = verifier.judge("prune", series.base, selection.commit, seconds, label="all_keeps", held_out=True)
    return "gain" if together.status == "confirmed" else "no_loss"


def _leave_out(selection: Selection, gain: Trial, needs: Needs, seconds: float) -> Revoked | None:
    """Measures what one gain adds. Returns a revocation: its own, or that of a keep that made these runs fail."""
    verifier, number = selection.verifier, gain.number
    rest, left_over = verifier.stack([keep for keep in selection.keeps if keep.number != number])
    if left_over:
        selection.measured[number] = Contribution(number=number, note="later commits do not apply without it")
        return None
    label = f"without_{number}"
    judgment = verifier.judge("prune", rest, selection.commit, seconds, label=label, held_out=True, needs=needs)
    culprit = blame.find_culprit(verifier, selection.keeps, judgment, held_out=True) if judgment.failed else None
    if culprit:
        return culprit
    if judgment.failed or judgment.blamed:
        selection.measured[number] = Contribution(number=number, note=f"it could not be left out: {judgment.detail}")
        return None
    if not judgment.evidence:
        selection.measured[number] = Contribution(number=number, note="there was no time to test it")
        return None
    note = "its own gain could not be settled" if judgment.status == "incomplete" else ""
    selection.measured[number] = Contribution(number=number, note=note, held_out=judgment.evidence)
    if judgment.status == "rejected":
        return Revoked(number=number, reason=DropReason.NO_GAIN, detail=f"on held-out it is {judgment.detail}")
    return None
