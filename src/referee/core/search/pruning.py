"""Leaves each kept commit out in turn, and drops those that do not earn their place on the held-out workloads."""

import contextlib

from referee.core.judging import constraints
from referee.core.judging.confirming import Claim, settle
from referee.core.ledger.records import Trial
from referee.core.methods.pairing.comparison import Comparison, Measuring
from referee.core.model.values import Contribution, Measurement
from referee.core.model.verdicts import Discard
from referee.core.search import history
from referee.core.search.attempt import fresh_measuring, held_out_needs
from referee.core.search.session import Session
from referee.core.stats.values import Needs
from referee.core.system import progress
from referee.core.system.clock import OutOfTime

SHARE_OF_RESERVE = 0.5


def prune(session: Session, log: list[Measurement]) -> dict[int, Contribution]:
    """By trial number. Its runs only choose: the final result is verified on others."""
    series, shell = session.series, session.shell
    found = {trial.number: Contribution(number=trial.number) for trial in series.keeps}
    if len(series.gains) < 2 or not series.config.metric.held_out:
        return found
    measuring, deadline = fresh_measuring(session, log), shell.deadline
    ends = session.clock.now() + SHARE_OF_RESERVE * shell.time_left
    try:
        shell.deadline = ends
        needs = _needs(session, measuring)
        for waiting, trial in reversed(list(enumerate(series.gains, 1))):
            keeps = [each for each in series.keeps if not found[each.number].dropped]
            if sum(each.reason == "gain" for each in keeps) < 2:
                break  # the last one stands or falls by verification itself
            now = session.clock.now()
            shell.deadline = deadline if ends == deadline else now + (ends - now) / waiting
            progress.step(f"leaving out trial {trial.number}")
            found[trial.number] = _leave_out(session, measuring, keeps, trial, needs)
    finally:
        shell.deadline = deadline
    return found


def _needs(session: Session, measuring: Measuring) -> Needs:
    """What a commit must show to stay.

    By default an exact metric need not gain on held-out, which may be blind to the changes. Where the best does
    gain there, it is not blind. Each fixed test or lint finding, though, is a gain of its own.
    """
    series, bench = session.series, measuring.bench
    if series.config.metric.held_out_needs or series.method != "exact" or measuring.metric.counts_cases:
        return held_out_needs(session)
    reference = bench.side(series.base)
    comparison = Comparison(measuring, reference, bench.side(series.best, reference), "exact", "all_keeps", True)
    claim = Claim(comparison, "gain", thorough=False)
    with contextlib.suppress(OutOfTime, Discard):
        settle([claim])
    return "gain" if claim.outcome == "confirmed" else "no_loss"


def _leave_out(session: Session, measuring: Measuring, keeps: list[Trial], trial: Trial, needs: Needs) -> Contribution:
    series, bench, number = session.series, measuring.bench, trial.number
    whole = history.stack(series, session.repository, keeps)
    rest = history.stack(series, session.repository, [each for each in keeps if each is not trial])
    if whole is None or rest is None:
        return Contribution(number=number, note="later commits do not apply without it")
    candidate = bench.side(whole)
    reference = bench.side(rest, candidate)
    comparison = Comparison(measuring, reference, candidate, series.method, f"without_{number}", held_out=True)
    claim = Claim(comparison, needs, thorough=False)
    try:
        bench.check(reference)
        settle([claim])
        if claim.outcome == "rejected" and series.config.constraints:
            _require_constraints(comparison)
    except OutOfTime:
        return Contribution(number=number, note="there was no time to test it")
    except Discard as discard:
        if discard.commit == whole:
            return Contribution(number=number, dropped=True, note=f"with it, {discard.detail}")
        return Contribution(number=number, note=f"it could not be left out: {discard.detail}")
    assert claim.finding
    note = {"rejected": f"on held-out it is {claim.finding.detail}", "undecided": "its own gain could not be settled"}
    evidence = comparison.evidence(claim.finding)
    return Contribution(
        number=number, dropped=claim.outcome == "rejected", note=note.get(claim.outcome, ""), held_out=evidence
    )


def _require_constraints(comparison: Comparison) -> None:
    """A commit that adds no speed may still be what keeps the rest within a limit."""
    rest = Comparison(comparison.measuring, comparison.candidate, comparison.reference, "solo", comparison.label, True)
    rest.add_round()
    try:
        constraints.require_all(rest, more_runs=True)
    except Discard as discard:
        raise Discard(discard.reason, discard.detail) from None
