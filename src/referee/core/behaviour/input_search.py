"""Searches for an input on which a candidate's results differ from the baseline's.

It starts from the recorded calls. A variation that takes a new branch near the changed code, or makes a command print
a new kind of output, is kept and varied further.
"""

import itertools
import json
import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from referee.core.behaviour.call_variation import CallVariation
from referee.core.behaviour.calls import CALLS_PER_PROCESS, Call, grouped, isolated, key, round_robin, without_notes
from referee.core.behaviour.changed_code import Change
from referee.core.behaviour.corpus import UNTRIED, Corpus
from referee.core.behaviour.differential_testing import MOST_SUSPECTS, BatchResult, DifferentialTester
from referee.core.behaviour.injected.call_runner import OPAQUE
from referee.core.behaviour.outcome_pair import OutcomePair
from referee.core.behaviour.source_literals import string_literals

FEWEST_VARIATIONS, LARGEST_BATCH = 28, 1500
RUN = 4
"""This many variations of one call follow each other, which is what shows a cache with too coarse a key."""
ROUND_TIME, ROUND_SIZE, FEWEST_ROUNDS = 0.12, 300, 6
TRACED_SHARE = 0.25
FEWEST_FOR_COMMAND, MOST_OVERTIME = 100, 4
"""A command that starts slowly gets up to this many times the search's time again, to reach that many variations."""
LARGEST_DISCOVERY, MOST_DISCOVERIES = 2000, 25
"""A verdict hands on this many of its discoveries, each of at most that many bytes, to the rest of the series."""


class InputSearch:
    """Each method that compares returns a counterexample, or None if it found none."""

    def __init__(self, tester: DifferentialTester, corpus: Corpus, change: Change, chance: random.Random) -> None:
        self.tester, self.corpus, self.random = tester, corpus, chance
        self.variation = CallVariation(corpus, change, chance)
        self._changed_text = change.text
        self.recorded = self.varied = self.reaching_count = 0
        self.left_out = Counter(corpus.left_out)
        self.reaching: list[Call] = []
        """These recorded calls executed changed code."""
        self.agreed: list[Call] = []
        """On these calls, recorded or varied, both versions gave the same."""
        self.at_type_limit: OutcomePair | None = None
        """This is a difference on an invented input with a number at a type's limits. The search goes on past it."""
        self._discoveries: list[Call] = []
        self._inherited_discoveries: list[Call] = []
        self._untried = list(corpus.calls)
        self._traced: set[str] = set()
        self._seen = {hash(key(call)) for call in corpus.calls}

    @property
    def uncompared(self) -> dict[str, int]:
        return dict(+(self.left_out + Counter({UNTRIED: len(self._untried)})))

    @property
    def discoveries(self) -> list[str]:
        """These are the kept variations that later candidates should start from, the most recent first."""
        keys = (key(call) for call in reversed(self._discoveries) if call["reached"] or not self.corpus.python)
        return list(itertools.islice((text for text in keys if len(text) <= LARGEST_DISCOVERY), MOST_DISCOVERIES))

    @property
    def discovered_calls(self) -> list[Call]:
        return [*self._discoveries, *self._inherited_discoveries]

    def invented_calls(self, most: int) -> list[Call]:
        """Gives discoveries and new variations, for other guards that ask their questions of odd inputs too."""
        fresh = self._batch(self._variations(), ROUND_TIME, most)
        discoveries = sorted(self._discoveries, key=lambda call: call["raises"])[-2 * most :]
        return [call | {"limit": self.corpus.limit} for call in discoveries] + fresh

    def compare_known(self, counterexamples: Sequence[str], discoveries: Sequence[str]) -> OutcomePair | None:
        """Tries the inputs that earlier verdicts of the series have found."""
        calls = isolated(json.loads(text) | {"limit": self.corpus.limit} for text in counterexamples)
        if counterexample := self._compare_variations(calls, traced=True):
            return counterexample
        self._inherited_discoveries = [json.loads(text) for text in discoveries]
        self._seen.update(map(hash, discoveries))
        calls = grouped(call | {"limit": self.corpus.limit} for call in reversed(self._inherited_discoveries))
        return self._compare_variations(calls, ROUND_TIME)

    def compare_recorded(self, seconds: float) -> OutcomePair | None:
        """Tries as many of the untried recorded calls as fit. Tracing is slow, so only the first of them are traced."""
        traced_seconds = seconds * TRACED_SHARE
        counterexample = self._compare_recorded(traced_seconds, traced=True)
        return counterexample or self._compare_recorded(seconds - traced_seconds, traced=not self.reaching)

    def _compare_recorded(self, seconds: float, *, traced: bool) -> OutcomePair | None:
        chosen = _affordable(self._untried, seconds, self.random)
        calls = grouped(call | {"limit": self.corpus.limit} for call in chosen)
        result = self.tester.compare(calls, seconds, traced=traced)
        tried = set(map(id, chosen[: result.tried]))
        self._untried = [call for call in self._untried if id(call) not in tried]
        self.recorded += self._count(result)
        self._traced.update(key(pair.call) for pair in result.agreed if traced)
        unconfined = set(self.corpus.unconfined)
        self.reaching += [pair.call for pair in result.agreed if pair.new.reached and key(pair.call) not in unconfined]
        return result.counterexample

    def compare_some_variations(self, seconds: float) -> OutcomePair | None:
        """Tries one batch with no feedback, which costs least. Slow calls get up to four times the time."""
        least = FEWEST_VARIATIONS * min(call["seconds"] for call in self.corpus.calls)
        variations = itertools.chain(self.variation.likeliest(self.likely_to_reach()), self._variations())
        batch = self._batch(variations, 2 * seconds, int(2000 * seconds))
        return self._compare_variations(batch, min(max(seconds, least), 4 * seconds))

    def compare_variations(self, count: int) -> OutcomePair | None:
        """Tries this many variations, however long they take."""
        likeliest = self.variation.likeliest(self.likely_to_reach())
        while count > 0:
            batch = self._batch(itertools.chain(likeliest, self._variations()), 4 * ROUND_TIME, min(count, 400))
            if not batch:
                break
            count -= len(batch)
            if counterexample := self._compare_variations(batch, traced=True):
                return counterexample
        return None

    def search(self, seconds: float) -> OutcomePair | None:
        """Tries round after round, each from what the earlier ones discovered, until the time is spent.

        It ends sooner once it has gone as long without a discovery as it took to make the last one.
        """
        deadline, rounds, last_discovery = self.tester.seconds_spent + seconds, 0, 0
        while self.tester.seconds_spent < deadline and rounds < 2 * last_discovery + FEWEST_ROUNDS:
            rounds, discoveries = rounds + 1, len(self._discoveries)
            batch = self._batch(self._variations(), ROUND_TIME, ROUND_SIZE)
            if not batch:
                break
            if counterexample := self._compare_variations(batch, 2 * ROUND_TIME, traced=True):
                return counterexample
            if len(self._discoveries) > discoveries:
                last_discovery = rounds
        return None if self.corpus.python else self._top_up(deadline + MOST_OVERTIME * seconds)

    def _top_up(self, deadline: float) -> OutcomePair | None:
        """Tries the likeliest variations that screening had no time for, and then others."""
        self._seen = {hash(key(call)) for call in (*self.corpus.calls, *self.agreed)}
        variations = itertools.chain(self.variation.likeliest(self.likely_to_reach()), self._variations())
        while self.varied < FEWEST_FOR_COMMAND and self.tester.seconds_spent < deadline:
            batch = self._batch(variations, math.inf, FEWEST_VARIATIONS)
            if not batch:
                break
            seconds = (deadline - self.tester.seconds_spent) / 2
            if counterexample := self._compare_variations(batch, seconds, traced=True):
                return counterexample
        return None

    def compare_after_settings(self, seconds: float) -> OutcomePair | None:
        """Tries recorded calls again after each that changes what they give, as a setting or a registration does."""
        leaking = round_robin(call for call in self.corpus.calls if call["leaks"])[:MOST_SUSPECTS]
        others = [call for call in self.likely_to_reach() if not call["leaks"]]
        calls: list[Call] = []
        for group, first in enumerate(leaking):
            later = _affordable(others, seconds / len(leaking), self.random)[:CALLS_PER_PROCESS]
            calls += (call | {"group": group, "limit": self.corpus.limit} for call in (first, *later))
        return self._compare_variations(calls, 2 * seconds)

    def likely_to_reach(self) -> list[Call]:
        """Lists the recorded calls that reached the change, and the untraced ones of the same names. Else all."""
        names = {call["name"] for call in self.reaching}
        untraced = [
            call for call in self.corpus.variable_calls if call["name"] in names and key(call) not in self._traced
        ]
        return self.reaching + untraced or self.corpus.variable_calls

    @cached_property
    def _with_changed_literals(self) -> list[Call]:
        """These recorded calls hold a text that the changed lines hold too, such as a key of a changed table."""
        literals = [json.dumps(text)[1:-1] for text in string_literals(self._changed_text) if len(text) > 1]
        arguments = [
            json.dumps([[step["args"], step["kwargs"]] for step in call["steps"]])
            for call in self.corpus.variable_calls
        ]
        holders = [[number for number, text in enumerate(arguments) if literal in text] for literal in literals[:40]]
        rare = {number for numbers in holders if len(numbers) <= max(len(arguments) / 10, 3) for number in numbers}
        return [call for number, call in enumerate(self.corpus.variable_calls) if number in rare]

    def _variations(self) -> Iterator[Call]:
        """Yields without end, if anything can be varied: mostly from the calls that are closest to the change."""
        near = [call for call in self._discoveries if call["reached"]]
        pools = [
            (self.reaching, 6),
            (self.likely_to_reach(), 3),
            (near[-200:], 8),
            (self._with_changed_literals, 3),
            (self._discoveries[-200:], 3),
            (self._inherited_discoveries, 1),
            (self.corpus.variable_calls, 2),
        ]
        calls, weights = list[Call](), list[float]()
        for pool, share in pools:
            odds = _odds(pool)
            total = sum(odds)
            calls += pool
            weights += [share * odd / total for odd in odds]
        cumulative = list(itertools.accumulate(weights))
        while calls:
            call = self.random.choices(calls, cum_weights=cumulative)[0]
            yield from (self.variation.varied(call) for _ in range(RUN))

    def _batch(self, variations: Iterable[Call], seconds: float, most: int) -> list[Call]:
        """Takes about as many new variations as the baseline makes in that time."""
        batch: list[Call] = []
        least_limit, repeats = 0.2 if self.corpus.python else 1.0, 0
        for call in variations:
            digest = hash(key(call))
            repeats = repeats + 1 if digest in self._seen else 0
            if not repeats:
                self._seen.add(digest)
                batch.append(call | {"limit": least_limit + 10 * call.get("seconds", 0)})
                seconds -= call.get("seconds", 0)
            is_full = len(batch) >= min(max(most, 1), LARGEST_BATCH) or (
                seconds < 0 and len(batch) >= FEWEST_VARIATIONS
            )
            if is_full or repeats > 1000:
                break
        return grouped(batch)

    def _compare_variations(
        self, calls: list[Call], seconds: float = math.inf, traced: bool = False
    ) -> OutcomePair | None:
        def is_known_kind(pair: OutcomePair) -> bool:
            return self.at_type_limit is not None and pair.is_at_type_limit

        result = self.tester.compare(calls, seconds, traced=traced, ignore=is_known_kind)
        self.varied += self._count(result)
        for pair in result.agreed:
            if pair.new.features and "before" not in pair.call:
                notes = {"seconds": pair.old.seconds, "reached": pair.new.reached, "leaks": pair.call.get("leaks")}
                self._discoveries.append(without_notes(pair.call) | notes | {"raises": bool(pair.old.raises)})
                self.variation.learn(pair.call)
        if result.counterexample and result.counterexample.is_at_type_limit:
            self.at_type_limit = result.counterexample
            return None
        return result.counterexample

    def _count(self, result: BatchResult) -> int:
        """Notes what was left out, and returns how many calls were compared whole."""
        whole = [pair for pair in result.agreed if not pair.old.incomplete]
        self.agreed += (pair.call for pair in whole)
        self.left_out += result.left_out
        self.left_out[OPAQUE] += len(result.agreed) - len(whole)
        self.reaching_count += sum(pair.new.reached for pair in whole)
        return len(whole)


def _odds(calls: list[Call]) -> list[float]:
    """Cheap calls come up more often, and so do those of a rare name and those that give a result."""
    counts = Counter(call["name"] for call in calls)
    return [
        (0.3 if call.get("raises") else 1) * counts[call["name"]] ** -0.5 / max(call.get("seconds", 0), 0.001)
        for call in calls
    ]


def _affordable(calls: list[Call], seconds: float, chance: random.Random) -> list[Call]:
    """Returns all, if they fit. Else a sample that favours cheap calls, and those of a rare name."""
    counts, chosen = Counter(call["name"] for call in calls), list[int]()
    ranks = [max(call["seconds"], 0.001) * chance.random() * counts[call["name"]] ** 0.5 for call in calls]
    for number in sorted(range(len(calls)), key=ranks.__getitem__):
        if not chosen or calls[number]["seconds"] <= seconds:
            chosen.append(number)
            seconds -= calls[number]["seconds"]
    return [calls[number] for number in sorted(chosen)]
