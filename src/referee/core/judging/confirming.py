"""Verification's own sampling: as many fresh pairs as it takes, within the time that it is given."""

import math
from dataclasses import dataclass, field, replace

from referee.core import stats
from referee.core.methods.pairing.comparison import Comparison
from referee.core.stats import Finding
from referee.core.stats.values import Needs

MOST_PAIRS = {"single": 10, "exact": 1000, "shared": 1000, "solo": 1000}
THOROUGH_PAIRS = 45
"""Enough to meet, 99 times in 100, a slow case that a tenth of the seeds have."""
THOROUGH_TIME = 25.0
"""The most seconds that are spent on such pairs once a gain already shows."""


@dataclass
class Claim:
    """That the candidate gains, or at least does not lose, on one group of workloads."""

    comparison: Comparison
    needs: Needs
    thorough: bool = True
    finding: Finding | None = None
    _spent: float = field(default=0.0, init=False)

    @property
    def outcome(self) -> str:
        return self.finding.outcome if self.finding else "undecided"

    def is_open(self, patience: float) -> bool:
        comparison, pairs = self.comparison, len(self.comparison.rounds)
        if self.outcome == "rejected" or pairs >= MOST_PAIRS[comparison.method]:
            return False
        seeds_matter = self.thorough and not comparison.metric.counts_cases
        if comparison.method == "single" and self.thorough:
            patience = math.inf  # its few pairs are all that the claim rests on, so it takes what the reserve holds
        return self.outcome == "undecided" or (seeds_matter and pairs < THOROUGH_PAIRS and self._spent < patience)

    def add_round(self) -> None:
        comparison = self.comparison
        comparison.add_round()
        self._spent += comparison.round_time
        samples, rule = comparison.samples(), comparison.rule
        if comparison.method == "single":
            self.finding = stats.confirm_single(samples, rule, needs=self.needs)
        elif comparison.method == "exact" and all(len(set(pairs)) == 1 for pairs in samples.values()):
            finding = stats.decide_exact(
                {name: pairs[:1] for name, pairs in samples.items()}, rule, tie=self.needs == "no_loss"
            )
            outcome = "confirmed" if finding.outcome in ("gain", "tie") else "rejected"
            self.finding = replace(finding, outcome=outcome if len(comparison.rounds) > 1 else "undecided")
        else:
            self.finding = stats.confirm(samples, rule, needs=self.needs)


def settle(claims: list[Claim], spare: float = 0.0) -> None:
    """Samples the claims in turn, so that one rejection ends all. Leaves `spare` seconds before the deadline."""
    shell = claims[0].comparison.bench.shell
    patience = min(THOROUGH_TIME, shell.time_left / (3 * len(claims)))
    for claim in claims:
        claim.comparison.warm_up(probe_reference=claim.comparison.held_out)
    while open_claims := [claim for claim in claims if claim.is_open(patience)]:
        for claim in open_claims:
            if claim.finding and shell.time_left - spare < 1.5 * claim.comparison.round_time + 0.2:
                return
            claim.add_round()
            if claim.outcome == "rejected":
                return
