"""Chooses what to hand over, verifies it, and records the outcome."""

import math

from referee.core.judging import target
from referee.core.ledger.records import Measurements, Verification
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import Comparison
from referee.core.model.values import Contribution, Measurement
from referee.core.search import history
from referee.core.search.attempt import Attempt, fresh_measuring, one_more
from referee.core.search.pruning import prune
from referee.core.search.session import Session
from referee.core.system import progress
from referee.core.system.clock import host_lock


def verify(session: Session) -> None:
    series, log = session.series, list[Measurement]()
    limits = session.budget.limits
    with host_lock(session.clock):
        # A rerun has a reserve of its own; within the series, the reserve also ends with the series' time.
        session.shell.deadline = min(session.clock.now() + limits.reserve, math.inf if series.finished else limits.time)
        found = (
            _choose_and_verify(session, log)
            if series.gains
            else Verification(status="skipped", reason="no gain was kept")
        )
        if found.status != "confirmed":
            found = found.model_copy(update={"target_met": _baseline_meets_target(session, log)})
    number = len(series.verifications) + 1
    if found.commit:
        session.repository.set_ref(history.ref(series, f"verification-{number}"), found.commit)
    session.record(Measurements(stage="verification", number=number, rows=log), found)


def record_interruption(session: Session) -> None:
    series = session.series
    status, reason = ("incomplete", "it was interrupted") if series.gains else ("skipped", "no gain was kept")
    session.record(Verification.model_validate({"status": status, "reason": reason, "interrupted": True}))


def _choose_and_verify(session: Session, log: list[Measurement]) -> Verification:
    series, earlier = session.series, session.series.verification
    if earlier and earlier.status == "confirmed" and earlier.commit:
        again = Attempt(session, earlier.commit, log).run()
        return again.model_copy(update={"contributions": earlier.contributions})
    contributions = prune(session, log)
    keeps = [trial for trial in series.keeps if not contributions[trial.number].dropped]
    first = None
    while any(trial.reason == "gain" for trial in keeps) and (
        commit := history.stack(series, session.repository, keeps)
    ):
        rows = list[Measurement]()
        found = Attempt(session, commit, rows).run().model_copy(update={"contributions": list(contributions.values())})
        first = first or (found, rows)
        if found.status != "rejected":
            log += rows
            return found
        last = keeps.pop()
        contributions[last.number] = Contribution(number=last.number, dropped=True, note=f"with it, {found.reason}")
        if any(trial.reason == "gain" for trial in keeps):
            progress.note(f"Rejected with trial {last.number} ({found.reason}). Falling back to the keep before it.")
    assert first
    log += first[1]
    return first[0].model_copy(update={"contributions": list(contributions.values())})


def _baseline_meets_target(session: Session, log: list[Measurement]) -> bool | None:
    """The result is the baseline. Its recorded runs often settle that; if not, it is run again."""
    baseline = session.series.baseline
    assert baseline
    exact = session.series.method == "exact"
    if (
        met := target.is_met(baseline.metric, baseline.recorded, exact=exact)
    ) is not None or not baseline.metric.target:
        return met
    measuring = fresh_measuring(session, log)
    side = measuring.bench.side(session.series.base)
    alone = Comparison(measuring, side, side, "solo", "target")
    return target.decide(
        baseline.metric, lambda: runs.by_workload(alone.unpaired), lambda: one_more(alone), exact=exact
    )
