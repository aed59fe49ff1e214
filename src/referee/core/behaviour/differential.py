"""Compares a candidate with the baseline. A difference counts only once it has been repeated on both sides."""

import itertools
import json
import math
import random
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from referee.configs.behaviour import SameBehaviour
from referee.core.behaviour import difference, shrinking
from referee.core.behaviour.calls import Call, key
from referee.core.behaviour.changes import Change
from referee.core.behaviour.corpus import GROUP, LIMIT, UNSTABLE, UNTRIED, Corpus, grouped, in_turns
from referee.core.behaviour.examples import Example
from referee.core.behaviour.injected.effects import NETWORK, PROCESS, WRITES
from referee.core.behaviour.injected.replay_server import OPAQUE, TOO_SLOW
from referee.core.behaviour.replayer import Answer, Player, Version
from referee.core.behaviour.variations import Variations

BATCH = 4000
FEWEST_VARIATIONS = 24
"""Slow calls get up to four times the time, to reach this many."""
MOST_SUSPECTS = 12
ROUNDS, WARY_ROUNDS, REPEATS = 4, 16, 4
"""Interpreters in which the baseline must repeat itself: more for a name that it was seen not to. And times in each."""
HANG = 10.0
"""Seconds that a candidate may take beyond twenty times the baseline's."""
SHRINKING_TIME = 3.0
_EXCUSED = (WRITES, NETWORK, PROCESS, OPAQUE)
"""Referee's own limits. Any other problem that only the candidate has is a difference."""


class Comparer:
    def __init__(
        self, config: SameBehaviour, corpus: Corpus, baseline: Version, candidate: Version, change: Change, seed: int
    ) -> None:
        self.config, self.corpus, self.change, self.random = config, corpus, change, random.Random(seed)
        self.baseline = Player(baseline, corpus.python, dict(corpus.fields))
        self.candidate = replace(self.baseline, version=candidate, is_baseline=False, changed=change.watched)
        self.compared: Counter[str] = Counter()
        """Under `recorded` and `varied`."""
        self.executed: set[tuple[str, int]] = self.candidate.executed
        self.left_out = Counter(corpus.left_out)
        self.inherited: list[Call] = []
        """Calls on which the parent already differs from the baseline, as the candidate does."""
        self._parent: Player | None = None
        self._touching: list[Call] = []
        self._unstable: set[str] = set()

    def find(self, seconds: float, witnesses: Sequence[str] = (), parent: Version | None = None) -> Example | None:
        """`seconds` is what one side may spend on the recorded calls, and again on their variations."""
        self._parent = parent and replace(self.candidate, version=parent, changed={})
        limit = LIMIT["call" if self.corpus.python else "command"]
        known = [json.loads(each) | {"group": -1 - number} for number, each in enumerate(witnesses)]
        recorded = grouped(_affordable(self.corpus.calls, seconds, self.random))
        self.left_out[UNTRIED] += len(self.corpus.calls) - len(recorded)
        if found := self._compare([call | {"limit": limit} for call in known + recorded], "recorded"):
            return found
        wanted, varied = self.config.variations, self._variations()
        if wanted is None:
            least = FEWEST_VARIATIONS * min(call["seconds"] for call in self.corpus.calls)
            return self._compare(_costing(varied, 2 * seconds), "varied", min(max(seconds, least), 4 * seconds))
        for done in range(0, wanted, BATCH):
            if found := self._compare(grouped(itertools.islice(varied, min(BATCH, wanted - done))), "varied"):
                return found
        return None

    def find_after_leaks(self, seconds: float) -> Example | None:
        """Recorded calls again, after one that changes what they give: a setting, a registration."""
        leaking = in_turns(call for call in self.corpus.calls if call["leaks"])[:MOST_SUSPECTS]
        recorded = [call for call in self._touching if "leaks" in call]  # less the examples of earlier trials
        others, calls = [call for call in recorded or self.corpus.calls if not call["leaks"]], list[Call]()
        for group, first in enumerate(leaking):
            later = _affordable(others, seconds / len(leaking), self.random)[:GROUP]
            calls += (call | {"group": group, "limit": LIMIT["call"]} for call in (first, *later))
        return self._compare(calls, "varied")

    def _variations(self) -> Iterator[Call]:
        """Mostly of the calls that executed a changed line. None is given twice."""
        pools = (self._touching, self.corpus.calls)
        near, anywhere = (iter(Variations(pool, self.random.getrandbits(32), self.change.source)) for pool in pools)
        seen, repeats = {hash(key(call)) for call in self.corpus.calls}, 0
        least = 0.2 if self.corpus.python else 1.0
        while repeats < 2000 and (some := [*itertools.islice(near, 48), *itertools.islice(anywhere, 12)]):
            for call in some:
                repeats = repeats + 1 if (digest := hash(key(call))) in seen else 0
                if not repeats:
                    seen.add(digest)
                    yield call | {"limit": least + 10 * call.get("seconds", 0)}

    def _compare(self, calls: list[Call], kind: str, seconds: float = math.inf) -> Example | None:
        seed, detail = self.random.getrandbits(32), bool(self.config.tolerance)
        answers = self.baseline.play(calls, seed, seconds, detail=detail)
        self.left_out.update(answer.problem for answer in answers if answer.problem)
        sound = [(_patient(call, old), old) for call, old in zip(calls, answers, strict=False) if not old.problem]
        played = [call for call, _ in sound]
        suspects, news = [], self.candidate.play(played, seed, detail=detail)
        self.left_out[UNTRIED] += len(played) - len(news)
        for number, ((call, old), new) in enumerate(zip(sound, news, strict=False)):
            if new.touched and kind == "recorded":
                self._touching.append(call)
            if new.problem in _EXCUSED:
                self.left_out[f"{new.problem}, in the candidate"] += 1
            elif self._differ(old, new):
                suspects.append((number, new.problem == TOO_SLOW))
            else:
                self.compared[kind] += 1
        if not suspects:
            return None
        again = self.baseline.play(played, seed + 1, detail=detail) if len(suspects) > MOST_SUSPECTS // 2 else None
        steady = [each for each in suspects if not (again and self._wavers(*sound[each[0]], again[each[0]]))]
        steady = [each for each in steady if not each[1]] or steady  # each look at a hang takes long
        steady.sort(key=lambda each: (played[each[0]]["name"] in self._unstable, len(key(played[each[0]]))))
        numbers = [number for number, _ in steady]
        for start in range(0, min(len(numbers), 4 * MOST_SUSPECTS), MOST_SUSPECTS):
            if found := self._example(played, numbers[start : start + MOST_SUSPECTS], seed):
                return found
        self.left_out[UNSTABLE] += len(suspects)
        return None

    def _differ(self, old: Answer, new: Answer) -> bool:
        if old.digest == new.digest:
            return False
        return bool(difference.first(old.outcome, new.outcome, self.config.tolerance))

    def _wavers(self, call: Call, one: Answer, other: Answer) -> bool:
        if found := bool(other.problem) or self._differ(one, other):
            self._unstable.add(call["name"])
        return found

    def _example(self, played: list[Call], suspects: list[int], seed: int) -> Example | None:
        """What does not differ in a new process may do so after the calls that shared one with it."""
        found = self._differing(grouped((played[number] for number in suspects), 1), seed)
        if not found and self.corpus.python:
            found = self._differing(grouped((_with_its_past(played, number) for number in suspects[:3]), 1), seed)
        if not found:
            return None
        smallest, new = found[0]
        if new.problem != TOO_SLOW:
            ends = time.monotonic() + SHRINKING_TIME
            smallest = shrinking.shrunk(smallest, lambda calls: self._first_that_differs(calls, seed, ends))
        calls = {key(call): call for call in (smallest, *(call for call, _ in found))}
        return self._confirmed(grouped(calls.values(), 1), seed)

    def _differing(self, calls: list[Call], seed: int, seconds: float = math.inf) -> list[tuple[Call, Answer]]:
        olds = self.baseline.play(calls, seed, seconds, detail=True)
        sound = [(call, old) for call, old in zip(calls, olds, strict=False) if not old.problem]
        news = zip(sound, self.candidate.play([call for call, _ in sound], seed, detail=True), strict=False)
        found = [(call, new) for (call, old), new in news if new.problem not in _EXCUSED and self._differ(old, new)]
        if not (found and self._parent):
            return found
        earlier = self._parent.play([call for call, _ in found], seed, detail=True)
        shared = [call for (call, new), was in zip(found, earlier, strict=False) if not self._differ(was, new)]
        self.inherited = self.inherited or shared[:1]
        return [(call, new) for call, new in found if call not in shared]

    def _first_that_differs(self, calls: list[Call], seed: int, ends: float) -> Call | None:
        if time.monotonic() > ends:
            return None
        quick = (call | {"limit": 0.5 + 10 * call.get("seconds", 0)} for call in calls[:400])
        found = self._differing(grouped(quick, 1 if calls[0].get("before") else len(calls)), seed, SHRINKING_TIME / 6)
        return next((call | {"limit": calls[0]["limit"]} for call, new in found if new.problem != TOO_SLOW), None)

    def _confirmed(self, calls: list[Call], seed: int) -> Example | None:
        """The first on which the baseline keeps to one answer, before and after the candidate mostly gives another."""
        olds = self.baseline.play(calls, seed, detail=True)
        for call, old in zip(calls, olds, strict=True):
            apart = grouped([call] * REPEATS, 1)
            news = [] if old.problem else self.candidate.play(apart, seed, detail=True)
            news = [new for new in news if new.problem not in _EXCUSED and self._differ(old, new)]
            hangs = any(new.problem == TOO_SLOW for new in news)
            if (hangs or len(news) >= REPEATS / 2) and self._repeats(apart, old):
                return Example(call, old.outcome, news[0].outcome, self.config.tolerance)
        return None

    def _repeats(self, calls: list[Call], old: Answer) -> bool:
        rounds = 0
        while (rounds := rounds + 1) <= (WARY_ROUNDS if calls[0]["name"] in self._unstable else ROUNDS):
            answers = self.baseline.play(calls, self.random.getrandbits(32), detail=True)
            if any(self._wavers(calls[0], old, answer) for answer in answers):
                return False
        return True


def _patient(call: Call, old: Answer) -> Call:
    return call | {"limit": HANG + 20 * old.seconds}


def _with_its_past(played: list[Call], number: int) -> Call:
    call = played[number]
    past = [each for each in played[:number] if each["group"] == call["group"]]
    return call | {"before": [{"name": each["name"], "steps": each["steps"]} for each in past]}


def _affordable(calls: list[Call], seconds: float, chance: random.Random) -> list[Call]:
    """All, if they fit. Else a sample that favours cheap calls, and those of a rare name."""
    counts, chosen = Counter(call["name"] for call in calls), list[int]()
    ranks = [call["seconds"] * chance.random() * counts[call["name"]] ** 0.5 for call in calls]
    for number in sorted(range(len(calls)), key=ranks.__getitem__):
        if not chosen or calls[number]["seconds"] <= seconds:
            chosen.append(number)
            seconds -= calls[number]["seconds"]
    return [calls[number] for number in sorted(chosen)]


def _costing(calls: Iterable[Call], seconds: float) -> list[Call]:
    """About as many as take that long."""
    chosen, most = list[Call](), BATCH * max(seconds / 2, 1)
    for call in calls:
        chosen.append(call)
        seconds -= call.get("seconds", 0)
        if len(chosen) >= most or (seconds < 0 and len(chosen) >= FEWEST_VARIATIONS):
            break
    return grouped(chosen)
