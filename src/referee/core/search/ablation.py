"""Leaves each gain and each stepping stone out in turn, and drops those that add nothing.

These runs only choose what to verify. The result is verified on other runs.
"""

from referee.core.evaluator.metric import ChosenMetric
from referee.core.ledger.lineage import without
from referee.core.ledger.records import DropReason, Revoked, Trial
from referee.core.model.values import Contribution, Evidence
from referee.core.search import blame
from referee.core.search.surviving_keeps import Selection
from referee.core.stats import Needs
from referee.core.system import progress

SHARE_OF_RESERVE = 0.5
SMALLEST_SHARE_OF_MIN_GAIN = 0.2
"""A stepping stone that adds less than this is dropped."""
_LONGEST_RESERVE = 1e9
"""This stands in for an unlimited reserve, of which no share could be computed."""


def ablate(selection: Selection) -> None:
    """Tests the stepping stones and then the gains that have not had their turn, each from the latest on."""
    verifier = selection.verifier
    kept_for_verifying = min(verifier.time_left, _LONGEST_RESERVE) * (1 - SHARE_OF_RESERVE)
    needs: Needs | None = None

    def share_of_time(tests_left: int) -> float:
        return (verifier.time_left - kept_for_verifying) / tests_left

    while untested := _untested(selection):
        change = untested[-1]
        progress.step(f"leaving out trial {change.number}")
        if change.decision == "keep":
            needs = needs or _what_a_gain_needs(selection)
            revocation = _leave_out_gain(selection, change, needs, share_of_time(len(untested)))
        else:
            revocation = _leave_out_stepping_stone(selection, change, share_of_time(len(untested)))
        if revocation:
            selection.drop(revocation)  # If that was another keep, this one is tested again.
        else:
            selection.ablated.add(change.number)
    selection.ablated |= {change.number for change in selection.keeps}


def _untested(selection: Selection) -> list[Trial]:
    gains = selection.gains
    # The only gain that is left stands or falls by the verification itself.
    if len(gains) < 2 or not selection.verifier.series.config.metric.held_out:
        gains = []
    stepping_stones = [trial for trial in selection.keeps if trial.decision == "discard"]
    return [trial for trial in gains + stepping_stones if trial.number not in selection.ablated]


def _leave_out_stepping_stone(selection: Selection, stone: Trial, seconds: float) -> Revoked | None:
    """A gain can be built on a discarded change without needing it. No trial showed what it adds, so tuning does."""
    verifier, number = selection.verifier, stone.number
    assert verifier.series.baseline
    rest, left_over = verifier.stack(without(selection.keeps, {number}))
    if left_over:
        selection.measured[number] = Contribution(number=number, note="later commits do not apply without it")
        return None
    judgment = verifier.judge("prune", rest, selection.commit, seconds, label=f"without_{number}")
    culprit = blame.find_culprit(verifier, selection.keeps, judgment, held_out=False) if judgment.failed else None
    if culprit:
        return culprit
    if judgment.failed or judgment.blamed:
        note = f"it could not be left out: {judgment.detail}"
    elif judgment.status == "incomplete" or not judgment.evidence:
        note = "whether it is needed could not be settled"
    elif judgment.status == "confirmed":
        note = f"with it, the result is {judgment.detail}"
    elif judgment.too_small and _adds_a_little(verifier.series.baseline.metric, judgment.evidence):
        note = "it adds less than min_gain, but more than nothing"
    else:
        return Revoked(number=number, reason=DropReason.NO_GAIN, detail="the result is no worse without it")
    selection.measured[number] = Contribution(number=number, note=note)
    return None


def _adds_a_little(metric: ChosenMetric, evidence: Evidence) -> bool:
    """Several small gains may be what takes the result over min_gain."""
    before = evidence.before or 0.0
    change = (evidence.difference or 0.0) if evidence.ratio is None else (evidence.ratio - 1) * before
    gain = change if metric.better == "higher" else -change
    return gain > SMALLEST_SHARE_OF_MIN_GAIN * metric.least_change(before)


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


def _leave_out_gain(selection: Selection, gain: Trial, needs: Needs, seconds: float) -> Revoked | None:
    """Measures what one gain adds. Returns a revocation: its own, or that of a keep that made these runs fail."""
    verifier, number = selection.verifier, gain.number
    rest, left_over = verifier.stack(without(selection.keeps, {number}))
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
