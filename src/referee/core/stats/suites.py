"""Verdicts on several rows. The mean gets half of the error rate and the rows share the rest, where any may gain."""

from dataclasses import replace

from referee.core.stats import sequential
from referee.core.stats.datatypes import VERIFICATION_CONFIDENCE, Needs, RowEstimate, Rule, Samples, TestResult
from referee.core.stats.sequential import PATIENCE, SUSPECT, PairedSamples

MOST_INTERVALS = 50
"""An interval costs twenty tests, so only the rows that moved most get one."""
PROMISING = 0.95
"""Where the mean decides, a row this likely to have gained is sampled on, so that it can be named."""


HOPEFUL = 0.15
"""Among many rows one is always in some doubt, so a row is given up sooner than a whole trial."""
UNAIDED = 0.06
"""The chance that the mean needs once every row is given up. One noisy row would else keep it in doubt for long."""


def _hopeful(row: PairedSamples) -> bool:
    chance = row.overall.chance_to_show(0, row.scale.useful, row.confidence, row.scale.rule.max_pairs)
    return row.pairs < (3 if row.scale.rule.shared else PATIENCE) or chance > HOPEFUL


def _mean_rule(rule: Rule) -> Rule:
    return replace(rule, share=0.5 if rule.any_row else 1)


def _row_rule(rule: Rule, samples: Samples) -> Rule:
    return replace(rule, share=0.5 / len(samples))


def decide(samples: Samples, rule: Rule, *, tie: bool = False, last: bool = False) -> TestResult:
    """A trial's outcome: undecided, gain, tie, worse, small_gain or inconclusive."""
    if len(samples) == 1:
        return sequential.decide(samples, rule, tie=tie, last=last)
    last = last or max(map(len, samples.values())) >= rule.max_pairs
    whole = sequential.decide(samples, _mean_rule(rule), tie=tie, last=last)
    if whole.outcome in ("gain", "worse") or (whole.outcome in ("undecided", "tie") and not rule.any_row):
        return whole
    each = _row_rule(rule, samples)
    seen = {name: PairedSamples({name: pairs}, each) for name, pairs in samples.items()}
    rows = {name: sequential.decide({name: pairs}, each, last=last) for name, pairs in samples.items()}
    gained = max(
        (name for name in rows if rows[name].outcome == "gain"), key=lambda name: seen[name].gain, default=None
    )
    doubtful = [] if gained else [name for name in rows if rows[name].outcome == "undecided" and _hopeful(seen[name])]
    if rule.any_row:
        suspects = [name for name, row in seen.items() if 1 - row.overall.chance_above(row.scale.tolerated) > SUSPECT]
        for name in suspects:
            if seen[name].overall.shows_below(
                seen[name].scale.tolerated, 1 - (1 - VERIFICATION_CONFIDENCE) / len(rows)
            ):
                return resting_on(whole, name, replace(rows[name], outcome="worse", basis="row_loss"))
        if gained and (last or not suspects):
            return resting_on(whole, gained, rows[gained])
        doubtful += suspects if gained or doubtful else []
        if rule.shared and whole.outcome == "undecided" and not (doubtful or tie):
            return sequential.decide(samples, _mean_rule(rule), least=UNAIDED)
    elif gained:
        return replace(whole, gained=gained, sizes=replace(whole.sizes, row_gain=rows[gained].sizes.gain))
    else:
        doubtful = [name for name in doubtful if seen[name].overall.chance_above(seen[name].scale.useful) > PROMISING]
    if last or not doubtful:
        return whole
    # Once the mean is settled, and every row has had its chance to show a loss, only the doubtful rows need go on.
    narrow = whole.outcome != "undecided" and whole.sizes.pairs >= PATIENCE - 2
    return replace(whole, outcome="undecided", basis="unsure", unsettled_rows=tuple(dict.fromkeys(doubtful)) * narrow)


def confirm(samples: Samples, rule: Rule, *, needs: Needs = "gain") -> TestResult:
    """Verification's outcome: undecided, confirmed or rejected."""
    if len(samples) == 1 or not rule.any_row or needs != "gain":
        return sequential.confirm(samples, rule, needs=needs)
    whole = sequential.confirm(samples, _mean_rule(rule))
    harmless = sequential.confirm(samples, rule, needs="no_loss")
    if whole.outcome == "confirmed" or harmless.outcome == "rejected":
        return whole if whole.outcome == "confirmed" else harmless
    rows = {name: sequential.confirm({name: pairs}, _row_rule(rule, samples)) for name, pairs in samples.items()}
    standing = [name for name in rows if rows[name].outcome != "rejected"]
    best = max(standing or rows, key=lambda name: (rows[name].outcome == "confirmed", rows[name].sizes.gain))
    waits = rows[best].outcome == "confirmed" and harmless.outcome != "confirmed"
    return harmless if waits else resting_on(whole, best, rows[best])


def resting_on(whole: TestResult, name: str, row: TestResult) -> TestResult:
    """The figures of all rows, with the outcome of one."""
    gained = name if row.outcome in ("gain", "confirmed") else None
    return replace(whole, outcome=row.outcome, basis=row.basis, sizes=replace(row.sizes, row=name), gained=gained)


def by_row(samples: Samples, rule: Rule) -> list[RowEstimate]:
    if len(samples) < 2:
        return []
    found = {name: sequential.estimate({name: pairs}, _row_rule(rule, samples)) for name, pairs in samples.items()}
    moved = sorted(found, key=lambda name: -abs(found[name].sizes.gain))[:MOST_INTERVALS]
    return [(name, each.ratio, each.interval if name in moved else None) for name, each in found.items()]
