"""Chooses which keeps to verify. These runs only choose: the result is verified on others."""

from referee.core.judging.request import Judgment
from referee.core.ledger.records import Trial
from referee.core.model.values import Contribution
from referee.core.search.verifier import Verifier
from referee.core.stats import Needs
from referee.core.system import progress

SHARE_OF_RESERVE = 0.5


class Selection:
    """The keeps that are still in the result, and what is known of each."""

    def __init__(self, verifier: Verifier) -> None:
        self.verifier = verifier
        self.parts = {trial.number: Contribution(number=trial.number) for trial in verifier.series.keeps}

    @property
    def keeps(self) -> list[Trial]:
        return [trial for trial in self.verifier.series.keeps if not self.parts[trial.number].dropped]

    @property
    def gains(self) -> list[Trial]:
        return [trial for trial in self.keeps if trial.reason == "gain"]

    def drop(self, part: Contribution) -> list[int]:
        """Gives the numbers of all that goes: that keep, and those that do not apply without it."""
        self.parts[part.number], gone, rest = part, [part.number], list[Trial]()
        for trial in [] if self.verifier.stack(self.keeps) else self.keeps:
            if self.verifier.stack([*rest, trial]):
                rest.append(trial)
            else:
                note = f"it does not apply without trial {part.number}"
                self.parts[trial.number] = Contribution(number=trial.number, dropped=True, note=note)
                gone.append(trial.number)
        return gone


def prune(selection: Selection) -> None:
    """Leaves each gain out in turn, and drops those that do not earn their place on held-out."""
    verifier, gains = selection.verifier, selection.gains
    if len(gains) < 2 or not verifier.series.config.metric.held_out:
        return
    needs, start = _needs(verifier), min(verifier.time_left, 1e9)
    for waiting, trial in reversed(list(enumerate(gains, 1))):
        # The last gain stands or falls by verification itself.
        while trial in selection.gains and len(selection.gains) > 1:
            progress.step(f"leaving out trial {trial.number}")
            seconds = (verifier.time_left - start * (1 - SHARE_OF_RESERVE)) / waiting
            part = _leave_out(verifier, selection.keeps, trial, needs, seconds)
            if not part.dropped:
                selection.parts[trial.number] = part
                break
            selection.drop(part)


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
    """What that keep adds; or, if these runs fail, the keep that is to blame, which may be another."""
    number = trial.number
    whole, rest = verifier.stack(keeps), verifier.stack([each for each in keeps if each is not trial])
    if whole is None or rest is None:
        return Contribution(number=number, note="later commits do not apply without it")
    found = verifier.judge("prune", rest, whole, seconds, label=f"without_{number}", held_out=True, needs=needs)
    if found.failed and (cause := culprit(verifier, keeps, found, held_out=True)):
        return cause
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
