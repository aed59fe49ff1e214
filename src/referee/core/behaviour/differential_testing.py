"""Differential testing: puts the same calls to the baseline and a candidate, and confirms any difference.

A difference counts only once it has been repeated in new processes, with no instrumentation on either side, and the
baseline has kept to one answer under several hash seeds.
"""

import math
import random
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from referee.core.behaviour import shrinking
from referee.core.behaviour.calls import Call, grouped, isolated, key, without_notes
from referee.core.behaviour.corpus import UNSTABLE, UNTRIED
from referee.core.behaviour.difference import Tolerance
from referee.core.behaviour.injected.call_runner import OPAQUE, TOO_SLOW
from referee.core.behaviour.outcome_pair import OutcomePair
from referee.core.behaviour.replayer import CallOutcome, Replayer

INHERITED = "already differs in the best so far"
OVERFLOWS = "overflows in the baseline"
MOST_SUSPECTS = 12
SEEDS, SEEDS_IF_FLAKY, REPEATS = 4, 16, 4
"""The baseline must repeat itself under this many hash seeds (more for a flaky name), and this often under each."""
HANG = 10.0
"""A candidate may take this many seconds beyond twenty times the baseline's."""
SHRINKING_TIME = 3.0
OVERHEAD = 0.0004
"""Handing over a call and its outcome takes about this many seconds."""


@dataclass
class BatchResult:
    agreed: list[OutcomePair] = field(default_factory=list)
    """On these both versions gave the same, as far as it could be seen."""
    left_out: Counter[str] = field(default_factory=Counter)
    counterexample: OutcomePair | None = None
    tried: int = 0
    """The time sufficed for this many of the calls."""


class DifferentialTester:
    """`parent` is the commit that the candidate was made from, if that is not the baseline.

    A difference that the parent has too is not this candidate's. It is noted in `inherited`, for verification.
    """

    def __init__(
        self, baseline: Replayer, candidate: Replayer, parent: Replayer | None, tolerance: Tolerance, seed: int
    ) -> None:
        self.baseline, self.candidate, self.parent, self.tolerance = baseline, candidate, parent, tolerance
        self.random = random.Random(seed)
        self.inherited: list[Call] = []
        self.seconds_spent = 0.0
        """This is the work of all comparisons, in CPU time where that is known, so a busy host gets no less done."""
        self._flaky_names: set[str] = set()

    def compare(
        self,
        calls: list[Call],
        seconds: float = math.inf,
        *,
        traced: bool = False,
        ignore: Callable[[OutcomePair], bool] = lambda _: False,
    ) -> BatchResult:
        """The baseline may spend `seconds`. A call with no result there is left out; on the candidate it differs."""
        result, detail = BatchResult(), bool(self.tolerance)
        olds = self.baseline.replay(calls, seconds, detail=detail)
        result.tried, usable = len(olds), []
        for call, old in zip(calls, olds, strict=False):
            if old.problem or old.raises == "OverflowError":
                result.left_out[old.problem or OVERFLOWS] += 1
            else:
                usable.append((call | {"limit": HANG + 20 * old.seconds}, old))
        news = self.candidate.replay([call for call, _ in usable], detail=detail, traced=traced)
        self.seconds_spent += sum(outcome.seconds + OVERHEAD for outcome in (*olds, *news))
        result.left_out[UNTRIED] += len(usable) - len(news)
        pairs = [OutcomePair(call, old, new, self.tolerance) for (call, old), new in zip(usable, news, strict=False)]
        suspects = []
        for number, pair in enumerate(pairs):
            if not pair.difference:
                result.agreed.append(pair)
            elif self.tolerance and not (pair.old.detail or pair.new.detail or pair.new.problem):
                result.left_out[OPAQUE] += 1  # too large to apply the tolerance to
            elif not ignore(pair):
                suspects.append(number)
        if suspects:
            inherited_before = len(self.inherited)
            result.counterexample = self._counterexample(pairs, suspects, ignore)
            if not result.counterexample:
                result.left_out[INHERITED if len(self.inherited) > inherited_before else UNSTABLE] += len(suspects)
        return result

    def _counterexample(
        self, pairs: list[OutcomePair], suspects: list[int], ignore: Callable[[OutcomePair], bool]
    ) -> OutcomePair | None:
        if len(suspects) > MOST_SUSPECTS // 2:
            suspects = self._steady_in_baseline(pairs, suspects)
        quick = [number for number in suspects if pairs[number].new.problem != TOO_SLOW]
        ranked = sorted(quick or suspects, key=lambda number: self._rank(pairs[number]))  # each look at a hang is slow
        self.candidate.restart(self.candidate.seed)
        for start in range(0, min(len(ranked), 4 * MOST_SUSPECTS), MOST_SUSPECTS):
            numbers = ranked[start : start + MOST_SUSPECTS]
            differing = self._differing(isolated(pairs[number].call for number in numbers))
            if not differing and "probe" not in pairs[numbers[0]].call:
                differing = self._differing(isolated(_with_prior_calls(pairs, number) for number in numbers[:3]))
            differing = [pair for pair in differing if not ignore(pair)]
            if not differing:
                continue
            calls = [self._shrunk(differing[0], ignore), *(pair.call for pair in differing)]
            for call in {key(call): call for call in calls}.values():
                if confirmed := self._confirmed(call):
                    return confirmed
        return None

    def _rank(self, pair: OutcomePair) -> tuple[bool, bool, bool, int]:
        """The best example is steady and ordinary, gave a result on the baseline, and is small."""
        is_flaky = pair.call["name"] in self._flaky_names
        return is_flaky, pair.is_at_type_limit, bool(pair.old.raises), len(key(pair.call))

    def _steady_in_baseline(self, pairs: list[OutcomePair], suspects: list[int]) -> list[int]:
        groups = {pairs[number].call["group"] for number in suspects}
        numbers = [number for number, pair in enumerate(pairs) if pair.call["group"] in groups]
        seed = self.baseline.seed
        self.baseline.restart(seed + 1)
        outcomes = self.baseline.replay([pairs[number].call for number in numbers], detail=bool(self.tolerance))
        self.baseline.restart(seed)
        again = dict(zip(numbers, outcomes, strict=True))
        return [
            number for number in suspects if not self._is_flaky(pairs[number].call, pairs[number].old, again[number])
        ]

    def _is_flaky(self, call: Call, one: CallOutcome, other: CallOutcome) -> bool:
        is_flaky = bool(other.problem or OutcomePair(call, one, other, self.tolerance).difference)
        if is_flaky:
            self._flaky_names.add(call["name"])
        return is_flaky

    def _differing(self, calls: list[Call], seconds: float = math.inf) -> list[OutcomePair]:
        olds = self.baseline.replay(calls, seconds, detail=True)
        usable = [(call, old) for call, old in zip(calls, olds, strict=False) if not old.problem]
        news = self.candidate.replay([call for call, _ in usable], detail=True)
        pairs = (OutcomePair(call, old, new, self.tolerance) for (call, old), new in zip(usable, news, strict=False))
        differing = [pair for pair in pairs if pair.difference]
        if not (differing and self.parent):
            return differing
        outcomes = self.parent.replay([pair.call for pair in differing], detail=True)
        inherited = [
            pair
            for pair, outcome in zip(differing, outcomes, strict=False)
            if not OutcomePair(pair.call, outcome, pair.new, self.tolerance).difference
        ]
        self.inherited += [pair.call for pair in inherited[:1]]
        return [pair for pair in differing if pair not in inherited]

    def _shrunk(self, original: OutcomePair, ignore: Callable[[OutcomePair], bool]) -> Call:
        deadline = time.monotonic() + SHRINKING_TIME
        is_at_limit = original.is_at_type_limit

        def first_that_differs(calls: list[Call]) -> Call | None:
            quick = [call | {"limit": 0.5 + 10 * original.old.seconds} for call in calls[:400]]
            size = 1 if "before" in original.call or "probe" in original.call else len(quick)
            for start in range(0, len(quick), 25):
                if time.monotonic() > deadline:
                    break
                for pair in self._differing(grouped(quick[start : start + 25], size), SHRINKING_TIME / 6):
                    if pair.kind == original.kind and pair.is_at_type_limit <= is_at_limit and not ignore(pair):
                        return pair.call | {"limit": original.call["limit"]}
            return None

        if original.new.problem == TOO_SLOW or original.call.get("probe", {}).get("is_racy"):
            return original.call
        return shrinking.shrunk(original.call, first_that_differs)

    def _confirmed(self, call: Call) -> OutcomePair | None:
        """Confirms a call on which the baseline keeps to one answer, and the candidate mostly gives another."""
        repeated = isolated([call] * REPEATS)
        old = self.baseline.replay(repeated[:1], detail=True)[0]
        if old.problem:
            return None
        pairs = [OutcomePair(call, old, new, self.tolerance) for new in self.candidate.replay(repeated, detail=True)]
        differing = [pair for pair in pairs if pair.difference]
        hangs = any(pair.new.problem == TOO_SLOW for pair in differing)
        if (hangs or len(differing) >= REPEATS / 2) and self._baseline_repeats(repeated, old):
            return differing[0]
        return None

    def _baseline_repeats(self, repeated: list[Call], old: CallOutcome) -> bool:
        call, own_seed = repeated[0], self.baseline.seed
        try:
            for _ in range(SEEDS_IF_FLAKY if call["name"] in self._flaky_names else SEEDS):
                self.baseline.restart(self.random.getrandbits(32))
                if any(self._is_flaky(call, old, again) for again in self.baseline.replay(repeated, detail=True)):
                    return False
            return True
        finally:
            self.baseline.restart(own_seed)


def _with_prior_calls(pairs: list[OutcomePair], number: int) -> Call:
    """What does not differ in a new process may do so after the calls that shared one with it."""
    call = pairs[number].call
    prior = [without_notes(pair.call) for pair in pairs[:number] if pair.call["group"] == call["group"]]
    return call | {"before": [*prior, *call.get("before", ())]}
