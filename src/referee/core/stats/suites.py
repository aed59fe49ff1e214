"""Decisions on a suite of several benchmarks, called rows.

When a gain on any one row is enough, the test of the mean gets half of the error rate and the rows share the rest.
"""

from dataclasses import replace

from referee.core.stats import sequential
from referee.core.stats.datatypes import VERIFICATION_CONFIDENCE, Needs, RowEstimate, Rule, Samples, TestResult
from referee.core.stats.sequential import EARLY_PAIRS, PairedSamples, may_have_regressed

MAX_INTERVALS = 50
"""An interval costs about twenty tests, so only this many rows get one: those that changed most."""
LIKELY_GAIN_CHANCE = 0.95
"""When the mean decides, a row this likely to have gained gets more pairs, so that the verdict can name it."""
ROW_FUTILITY_CHANCE = 0.15
"""Among many rows one is always in some doubt, so a row is given up sooner than a whole trial."""
MEAN_FUTILITY_CHANCE = 0.06
"""The mean's threshold once every row is given up. Otherwise one noisy row would keep it undecided for long."""


def decide(samples: Samples, rule: Rule, *, tie: bool = False, last: bool = False) -> TestResult:
    """Decide a trial: undecided, gain, tie, worse, small_gain or inconclusive.

    With `tie`, a candidate that does not regress is worth keeping too. With `last`, no more pairs will come.
    """
    if len(samples) == 1:
        return sequential.decide(samples, rule, tie=tie, last=last)
    last = last or max(map(len, samples.values())) >= rule.max_pairs
    overall = sequential.decide(samples, _mean_rule(rule), tie=tie, last=last)
    if overall.outcome in ("gain", "worse"):
        return overall
    if overall.outcome in ("undecided", "tie") and not rule.any_row:
        return overall

    row_rule = _row_rule(rule, samples)
    rows = {name: PairedSamples({name: pairs}, row_rule) for name, pairs in samples.items()}
    results = {name: sequential.decide({name: pairs}, row_rule, last=last) for name, pairs in samples.items()}
    winners = [name for name in rows if results[name].outcome == "gain"]
    winner = max(winners, key=lambda name: rows[name].gain, default=None)
    unsettled = []
    if not winner:
        unsettled = [name for name in rows if results[name].outcome == "undecided" and _could_still_gain(rows[name])]

    if rule.any_row:
        suspects = [name for name, row in rows.items() if may_have_regressed(row.overall, row.scale)]
        confidence = 1 - (1 - VERIFICATION_CONFIDENCE) / len(rows)
        for name in suspects:
            if rows[name].overall.significantly_below(rows[name].scale.tolerated, confidence):
                return with_row_outcome(overall, name, replace(results[name], outcome="worse", basis="row_loss"))
        if winner and (last or not suspects):
            return with_row_outcome(overall, winner, results[winner])
        if winner or unsettled:  # a keep is still possible, so the suspected regressions must be settled too
            unsettled += suspects
        if rule.shared and overall.outcome == "undecided" and not unsettled and not tie:
            return sequential.decide(samples, _mean_rule(rule), futility=MEAN_FUTILITY_CHANCE)
    elif winner:
        # The mean decides, so this is still a discard, but it names the row that gained.
        return replace(overall, gained=winner, sizes=replace(overall.sizes, row_gain=results[winner].sizes.gain))
    else:
        unsettled = [name for name in unsettled if _probably_gained(rows[name])]

    if last or not unsettled:
        return overall
    undecided = replace(overall, outcome="undecided", basis="unsure")
    # Once the mean is settled, and every row has had its chance to show a regression, only these rows need more pairs.
    if overall.outcome != "undecided" and overall.sizes.pairs >= EARLY_PAIRS - 2:
        return replace(undecided, unsettled_rows=tuple(dict.fromkeys(unsettled)))
    return undecided


def confirm(samples: Samples, rule: Rule, *, needs: Needs = "gain") -> TestResult:
    """Decide a verification: undecided, confirmed or rejected."""
    if len(samples) == 1 or not rule.any_row or needs != "gain":
        return sequential.confirm(samples, rule, needs=needs)
    overall = sequential.confirm(samples, _mean_rule(rule))
    if overall.outcome == "confirmed":
        return overall
    # A gain on one row counts only if the suite as a whole did not regress.
    no_regression = sequential.confirm(samples, rule, needs="no_loss")
    if no_regression.outcome == "rejected":
        return no_regression

    results = {name: sequential.confirm({name: pairs}, _row_rule(rule, samples)) for name, pairs in samples.items()}
    best = best_row(results)
    if results[best].outcome == "confirmed" and no_regression.outcome != "confirmed":
        return no_regression
    return with_row_outcome(overall, best, results[best])


def best_row(results: dict[str, TestResult]) -> str:
    """Name the row with the best outcome in verification, and among those the largest gain."""
    rank = {"rejected": 0, "undecided": 1, "confirmed": 2}
    return max(results, key=lambda name: (rank[results[name].outcome], results[name].sizes.gain))


def with_row_outcome(overall: TestResult, name: str, row: TestResult) -> TestResult:
    """Combine the estimate for the whole suite with the outcome of the row that decided it."""
    gained = name if row.outcome in ("gain", "confirmed") else None
    return replace(overall, outcome=row.outcome, basis=row.basis, sizes=replace(row.sizes, row=name), gained=gained)


def by_row(samples: Samples, rule: Rule) -> list[RowEstimate]:
    """Estimate each row of a suite. A single row needs no breakdown, and gives an empty list."""
    if len(samples) < 2:
        return []
    results = {name: sequential.estimate({name: pairs}, _row_rule(rule, samples)) for name, pairs in samples.items()}
    most_changed = sorted(results, key=lambda name: -abs(results[name].sizes.gain))[:MAX_INTERVALS]
    return [(name, result.ratio, result.interval if name in most_changed else None) for name, result in results.items()]


def _mean_rule(rule: Rule) -> Rule:
    return replace(rule, share=rule.share / 2) if rule.any_row else rule


def _row_rule(rule: Rule, samples: Samples) -> Rule:
    return replace(rule, share=rule.share / 2 / len(samples))


def _could_still_gain(row: PairedSamples) -> bool:
    rule = row.scale.rule
    min_pairs = 3 if rule.shared else EARLY_PAIRS
    if row.pairs < min_pairs:
        return True
    return row.overall.chance_of_success(0, row.scale.min_gain, row.confidence, rule.max_pairs) > ROW_FUTILITY_CHANCE


def _probably_gained(row: PairedSamples) -> bool:
    return row.overall.chance_above(row.scale.min_gain) > LIKELY_GAIN_CHANCE
