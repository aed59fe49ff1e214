"""Verifies one commit against the baseline, from fresh checkouts and with fresh seeds."""

import contextlib
from dataclasses import replace

from referee.core import stats
from referee.core.judging import constraints, plausibility, target
from referee.core.judging.bench import new_seed
from referee.core.judging.confirming import Claim, settle
from referee.core.ledger.records import Verification
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.comparison import Comparison, Measuring
from referee.core.model.text import listed, plain
from referee.core.model.values import Measurement
from referee.core.model.verdicts import Discard
from referee.core.search.session import Session
from referee.core.stats.values import Needs
from referee.core.system import progress
from referee.core.system.clock import OutOfTime

SOLO_PAIRS = 10


def held_out_needs(session: Session) -> Needs:
    return session.config.metric.held_out_needs or ("no_loss" if session.series.method == "exact" else "gain")


def fresh_measuring(session: Session, log: list[Measurement]) -> Measuring:
    assert session.series.baseline
    bench = session.new_bench("verify", hidden=True)
    return Measuring(bench, session.series.baseline.metric, bool(session.config.same_output), log)


class Attempt:
    def __init__(self, session: Session, commit: str, log: list[Measurement]) -> None:
        self.session, self.commit = session, commit
        self.measuring = fresh_measuring(session, log)
        self.finished: list[str] = []
        self.claims: list[Claim] = []
        self.solo: Comparison | None = None

    def run(self) -> Verification:
        try:
            status, reason = self._steps()
        except OutOfTime:
            return self.report("incomplete", "the time ran out")
        except Discard as discard:
            if discard.commit == self.session.series.base:
                return self.report("incomplete", f"the baseline itself failed: {discard.detail}", discard.output)
            return self.report("rejected", f"{discard.reason}: {discard.detail}", discard.output)
        verification = self.report(status, reason)
        return (
            verification.model_copy(update={"target_met": self._target_met()})
            if status == "confirmed"
            else verification
        )

    def _steps(self) -> tuple[str, str]:
        session, bench, base = self.session, self.measuring.bench, self.session.series.base
        if violations := session.evaluator.scope.violations(
            session.repository, session.repository.changes(base, self.commit)
        ):
            raise Discard("scope", listed(violations))
        if changed := session.evaluator.differences(session.repository, self.commit, session.carried):
            return "rejected", f"the evaluator's fingerprint differs: {listed(changed)} changed"
        self.finished += ["fingerprint", "scope"]
        reference = bench.side(base)
        candidate = bench.side(self.commit, reference)
        bench.set_up(reference)
        bench.set_up(candidate)
        bench.check(candidate)
        self.finished.append("checks")

        method = session.series.method
        self.claims = [Claim(Comparison(self.measuring, reference, candidate, method, "tuning"), "gain")]
        if session.config.metric.held_out:
            held_out = Comparison(self.measuring, reference, candidate, method, "held_out", held_out=True)
            self.claims.append(Claim(held_out, held_out_needs(session)))
        assert session.series.baseline
        afterwards = 2 * SOLO_PAIRS * session.series.baseline.run_time * len(self.claims) * (method == "shared")
        settle(self.claims, spare=min(afterwards, session.shell.time_left / 4))
        for claim in self.claims:
            if claim.finding and claim.outcome == "rejected":
                return "rejected", _on(claim, claim.finding.detail)
        for claim in self.claims:
            plausibility.require_plausible(claim.comparison)
            if claim.comparison.rounds:
                constraints.require_all(claim.comparison, more_runs=True)
        self.finished += [
            "constraints",
            *(claim.comparison.label for claim in self.claims if claim.outcome == "confirmed"),
        ]
        for claim in self.claims:
            if claim.outcome != "confirmed":
                return "incomplete", _on(claim, claim.finding.detail if claim.finding else "the time ran out")
        for claim in self.claims:
            if loss := self._solo_loss(claim.comparison):
                return "rejected", _on(claim, f"solo runs show a loss: {loss}")
        return "confirmed", "; ".join(_on(claim, claim.finding.detail) for claim in self.claims if claim.finding)

    def _solo_loss(self, comparison: Comparison) -> str | None:
        """Solo pairs give the reported times, and veto a shared core's gain only with a loss that they show."""
        if comparison.method != "shared":
            self.solo = self.solo or comparison
            return None
        solo = comparison.again("solo", f"{comparison.label}_solo")
        self.solo = self.solo or solo
        rule = replace(solo.rule, confidence=0.95, max_pairs=2 * SOLO_PAIRS)
        while True:
            solo.add_round()
            last = not solo.has_time()
            finding = stats.exceeds(solo.samples(), rule, margin=0.0, last=last)
            if finding.outcome == "exceeded":
                return finding.detail
            if finding.outcome == "within" and (last or solo.held_out or len(solo.rounds) >= SOLO_PAIRS):
                return None

    def _target_met(self) -> bool | None:
        solo = self.solo
        assert solo
        return target.decide(
            solo.metric,
            lambda: runs.by_workload(solo.candidate_runs()),
            lambda: one_more(solo),
            exact=solo.method == "exact",
        )

    def report(self, status: str, reason: str, output: str = "") -> Verification:
        evidence = {
            claim.comparison.label: claim.comparison.evidence(claim.finding) for claim in self.claims if claim.finding
        }
        solo = self.solo.evidence() if self.solo and self.solo.label != "tuning" and self.solo.rounds else None
        progress.step("writing the report")
        found = {"status": status, "reason": plain(reason), "commit": self.commit, "solo": solo, **evidence}
        return Verification.model_validate(found | {"finished": self.finished, "output": output[-3000:]})


def one_more(comparison: Comparison) -> bool:
    """Runs the candidate once more, if there is time and it works."""
    with contextlib.suppress(OutOfTime, Discard):
        return comparison.has_time() and bool(comparison.run_alone(comparison.candidate, new_seed()))
    return False


def _on(claim: Claim, detail: str) -> str:
    return f"on {'held-out' if claim.comparison.held_out else 'tuning'}, {detail}"
