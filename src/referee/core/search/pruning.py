"""Chooses which keeps to verify. These runs only choose: the result is verified on others."""

from referee.core.judging.case import Judgment
from referee.core.ledger.records import Trial
from referee.core.model.values import Contribution
from referee.core.search.verifier import Verifier
from referee.core.stats import Needs
from referee.core.system import progress

SHARE_OF_RESERVE = 0.5


def prune(verifier: Verifier) -> dict[int, Contribution]:
    """Leaves each gain out in turn, and drops those that do not earn their place on held-out. By trial number."""
    series = verifier.series
    found = {trial.number: Contribution(number=trial.number) for trial in series.keeps}
    if len(series.gains) < 2 or not series.config.metric.held_out:
        return found
    needs, start = _needs(verifier), verifier.time_left
    for waiting, trial in reversed(list(enumerate(series.gains, 1))):
        keeps = [each for each in series.keeps if not found[each.number].dropped]
        if sum(each.reason == "gain" for each in keeps) < 2:
            break  # the last one stands or falls by verification itself
        progress.step(f"leaving out trial {trial.number}")
        seconds = (verifier.time_left - min(start, 1e9) * (1 - SHARE_OF_RESERVE)) / waiting
        found[trial.number] = _leave_out(verifier, keeps, trial, needs, seconds)
    return found


def _needs(verifier: Verifier) -> Needs:
    """What a commit must show to stay.

    By default an exact metric need not gain on held-out, which may be blind to the changes. Where the best does
    gain there, it is not blind. Each fixed test or lint finding, though, is a gain of its own.
    """
    series = verifier.series
    assert series.baseline
    if series.config.metric.held_out_needs or verifier.held_out_needs == "gain" or series.baseline.metric.counts_cases:
        return verifier.held_out_needs
    whole = verifier.judge("prune", series.base, series.best, verifier.time_left / 8, label="all_keeps", held_out=True)
    return "gain" if whole.status == "confirmed" else "no_loss"


def _leave_out(verifier: Verifier, keeps: list[Trial], trial: Trial, needs: Needs, seconds: float) -> Contribution:
    number = trial.number
    whole, rest = verifier.stack(keeps), verifier.stack([each for each in keeps if each is not trial])
    if whole is None or rest is None:
        return Contribution(number=number, note="later commits do not apply without it")
    found = verifier.judge("prune", rest, whole, seconds, label=f"without_{number}", held_out=True, needs=needs)
    if found.blamed == whole:
        return Contribution(number=number, dropped=True, note=f"with it, {found.detail}")
    if found.failed or found.blamed:
        return Contribution(number=number, note=f"it could not be left out: {found.detail}")
    if not found.evidence:
        return Contribution(number=number, note="there was no time to test it")
    note = {"rejected": f"on held-out it is {found.detail}", "incomplete": "its own gain could not be settled"}
    dropped = found.status == "rejected"
    return Contribution(number=number, dropped=dropped, note=note.get(found.status, ""), held_out=found.evidence)


def culprit(verifier: Verifier, keeps: list[Trial], rejection: Judgment, *, held_out: bool) -> Contribution | None:
    """The first keep that does harm on its own, on the workload and the seed that the rejection came from."""
    before = verifier.series.base
    for count, trial in enumerate(keeps, 1):
        progress.step(f"looking for the cause: trial {trial.number}")
        after, seconds = verifier.stack(keeps[:count]), verifier.time_left / (2 * (len(keeps) - count + 1))
        assert after
        where = {"label": f"blame_{trial.number}", "held_out": held_out, "seed": rejection.seed}
        found = verifier.judge("blame", before, after, seconds, needs="no_loss", **where)
        if found.status == "rejected" and found.failed >= rejection.failed:
            return Contribution(number=trial.number, dropped=True, note=f"with it, {found.why}")
        before = after
    return None
