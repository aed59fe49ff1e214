"""The `scale` guard: on much larger inputs, does the candidate still work, and is it not clearly slower or larger?

Many stretched inputs grow until they take a few milliseconds. The few on which the candidate loses most ground grow
on. A loss counts only if it shows in CPU time again and again, with the two versions taking turns.
"""

import statistics
from collections import Counter
from dataclasses import dataclass, field

from referee.configs.behaviour import GuardAction, GuardName
from referee.configs.units import format_value
from referee.core.behaviour.call_text import call_text, shortened
from referee.core.behaviour.calls import Call, isolated, key, without_notes
from referee.core.behaviour.injected.stretching import STRETCHES
from referee.core.behaviour.outcome_pair import OutcomePair
from referee.core.guards.context import GuardContext
from referee.core.guards.guard import failed, passed, skipped, warned
from referee.core.guards.stretched_calls import Stretch, stretches
from referee.core.model.behaviour import GuardResult
from referee.core.model.text import counted

SECONDS = 4.0
ROUNDS = ((120, 0.0), (40, 0.002), (10, 0.02), (3, 0.2))
"""In each round, this many inputs grow until a call takes this many seconds. The first finds the valid ones."""
COMMAND_ROUNDS = ((14, 0.0), (8, 0.01), (4, 0.2))
START_UP_SECONDS = 30.0
"""A command's starting up says nothing about scale, so this much of it does not count against the time."""
FIRST_FACTOR, STEP, USUAL_FACTOR = 10, 4, 1000
"""Past the usual factor only worse growth rejects, since a constant cost that shows only there is seldom met."""
LARGEST_INPUT, LARGEST_COMPARED = 4_000_000, 50_000
LARGEST_FACTOR, BYTES_PER_SECOND = 100_000, 20_000_000
"""Making a huge input for a call that hardly reads it would take longer than the call."""
SLOWER, SLOWER_IF_GROWING, LEAST_SECONDS = 2.0, 1.5, 0.03
LARGER, LEAST_BYTES = 2.0, 20_000_000
REPEATS = 3


@dataclass(frozen=True)
class Cost:
    """What one input costs the baseline (`old`) and the candidate (`new`), beyond starting up."""

    factor: int
    old_seconds: float
    new_seconds: float
    old_bytes: float
    new_bytes: float

    @property
    def ratio(self) -> float:
        return self.new_seconds / self.old_seconds

    @property
    def is_slower(self) -> bool:
        return self.ratio >= SLOWER_IF_GROWING and self.new_seconds - self.old_seconds >= LEAST_SECONDS

    @property
    def is_larger(self) -> bool:
        return self.new_bytes >= LARGER * self.old_bytes + LEAST_BYTES


@dataclass
class GrowingInput:
    stretch: Stretch
    priority: float
    first_factor: int = FIRST_FACTOR
    costs: list[Cost] = field(default_factory=list)
    has_ended: bool = False
    """The baseline fails on the next size, or that is too large."""

    def next_factor(self, target: float) -> int | None:
        if self.has_ended:
            return None
        if not self.costs:
            return self.first_factor
        last = self.costs[-1]
        seconds = max(last.old_seconds, last.new_seconds)
        is_losing = last.ratio >= 1.2 and not last.is_slower and len(self.costs) > 1 and seconds < 3 * target
        if seconds >= target and not is_losing:
            return None
        factor = last.factor * (STEP**2 if seconds < target / STEP**3 else STEP)
        if last.factor < USUAL_FACTOR < factor:
            factor = USUAL_FACTOR
        largest = min(LARGEST_INPUT, max(target * BYTES_PER_SECOND, LARGEST_COMPARED))
        factor = min(factor, int(largest / self.stretch.bytes_per_factor), LARGEST_FACTOR)
        return factor if factor >= 1.5 * last.factor else None

    @property
    def promise(self) -> float:
        """This is high where the candidate is slower, or is losing ground as the input grows."""
        last, before = self.costs[-1], self.costs[max(len(self.costs) - 2, 0)]
        return self.priority * last.ratio * min(max(last.ratio / before.ratio, 1), 2) * (0.1 if self.has_ended else 1)


class ScaleGuard:
    name: GuardName = "scale"
    default: GuardAction = "reject"
    question = "On inputs up to 1,000 times larger, does it work, and is it not clearly slower or larger?"

    def skip_reason(self, context: GuardContext) -> str | None:
        return None

    def check(self, context: GuardContext) -> GuardResult:
        return _Examination(context).run()


class _Examination:
    def __init__(self, context: GuardContext) -> None:
        self.context = context
        self.deadline = context.tester.seconds_spent + context.seconds(SECONDS)
        self.latest_deadline = self.deadline + context.seconds(START_UP_SECONDS)
        self.start_up = (0.0, 0.0)
        self.warning: GuardResult | None = None

    def run(self) -> GuardResult:
        rounds = ROUNDS if self.context.corpus.python else COMMAND_ROUNDS
        every_input = inputs = _inputs(self.context, rounds[0][0])
        if inputs and not self.context.corpus.python:
            self.start_up = self._start_up_seconds(inputs[0].stretch.call)
            for grown in inputs:  # every run of a command is costly, so it starts large
                fitting = int(LARGEST_COMPARED / grown.stretch.bytes_per_factor)
                grown.first_factor = max(min(fitting, USUAL_FACTOR), FIRST_FACTOR)
        for number, (count, target) in enumerate(rounds):
            if number:
                measured = [grown for grown in inputs if grown.costs]
                inputs = _most_promising(measured, count)
            if finding := self._grow(inputs, target):
                return finding
        factors = [grown.costs[-1].factor for grown in every_input if grown.costs]
        if not factors:
            return skipped("the baseline accepts no stretched input")
        detail = f"no failure, and not clearly slower or larger, on {counted(len(factors), 'input')}"
        return self.warning or passed(f"{detail} stretched up to {max(factors):,} times")

    def _grow(self, inputs: list[GrowingInput], target: float) -> GuardResult | None:
        while True:
            growing = [(grown, factor) for grown in inputs if (factor := grown.next_factor(target))]
            is_late = self.context.tester.seconds_spent > self.deadline
            growing = [(grown, factor) for grown, factor in growing if not is_late or factor <= USUAL_FACTOR]
            if not growing or self.context.tester.seconds_spent > self.deadline + self.context.seconds(SECONDS):
                return None
            calls: list[Call] = [
                self._call(grown.stretch, factor) | {"number": number} for number, (grown, factor) in enumerate(growing)
            ]
            # Peak memory shows only in a process of its own, and only on a large input.
            small = [call for call in calls if call.get("probe", {}).get("describe")]
            calls = [call | {"group": -1} for call in small] + isolated(call for call in calls if call not in small)
            result = self.context.tester.compare(calls, ignore=lambda pair: bool(pair.old.raises and pair.new.raises))
            if pair := result.counterexample:
                subject = "on a stretched input, " + pair.summary()
                return warned(subject, pair.example()) if pair.is_at_type_limit else failed(subject, pair.example())
            pairs = {pair.call["number"]: pair for pair in result.agreed if not pair.old.raises}
            for number, (grown, factor) in enumerate(growing):
                grown.has_ended = number not in pairs
                if not grown.has_ended:
                    grown.costs.append(self._cost(factor, [pairs[number]]))
                elif not grown.costs and factor > FIRST_FACTOR:
                    grown.first_factor, grown.has_ended = FIRST_FACTOR, False
            if not self.context.corpus.python:
                self._discount_start_up(result.agreed)
            for grown, _ in sorted(growing, key=lambda entry: -entry[0].promise if entry[0].costs else 0):
                last = grown.costs[-1] if grown.costs and not grown.has_ended else None
                is_suspect = last is not None and (last.is_slower or last.is_larger)
                if is_suspect and not self.warning and (finding := self._confirm(grown)):
                    return finding

    def _discount_start_up(self, pairs: list[OutcomePair]) -> None:
        """Only the CPU time beyond starting up is work. The rest of a command's time is given back."""
        for pair in pairs:
            for outcome, start_up in zip((pair.old, pair.new), self.start_up, strict=True):
                work = max(outcome.data["seconds"] - start_up, 0.0)
                self.deadline = min(self.deadline + max(outcome.seconds - work, 0.0), self.latest_deadline)

    def _call(self, stretch: Stretch, factor: int) -> Call:
        call = stretch.by(factor) | {"limit": 3.0}
        if not self.context.corpus.python:
            return call
        probe = {"name": "cost:one_call", "describe": factor * stretch.bytes_per_factor <= LARGEST_COMPARED}
        return call | {
            "probe": probe,
            "before": [without_notes(stretch.call)],
        }  # what a first call sets up is not timed

    def _measure(self, call: Call) -> list[OutcomePair]:
        tester, pairs = self.context.tester, []
        for _ in range(REPEATS):
            old = tester.baseline.replay(isolated([call]))[0]
            new = tester.candidate.replay(isolated([call | {"limit": 60.0}]))[0]
            if old.data and new.data:
                pairs.append(OutcomePair(call, old, new, tester.tolerance))
        return pairs

    def _start_up_seconds(self, call: Call) -> tuple[float, float]:
        pairs = self._measure(call)
        if not pairs:
            return 0.0, 0.0
        return min(pair.old.data["seconds"] for pair in pairs), min(pair.new.data["seconds"] for pair in pairs)

    def _cost(self, factor: int, pairs: list[OutcomePair]) -> Cost:
        """Takes the candidate's best run, and the baseline's median: noise must not make the candidate look worse."""
        floor = max(self.start_up[0] / 5, 2e-5)
        return Cost(
            factor,
            max(statistics.median(pair.old.data["seconds"] for pair in pairs) - self.start_up[0], floor),
            max(min(pair.new.data["seconds"] for pair in pairs) - self.start_up[1], floor),
            statistics.median(pair.old.data["memory"] for pair in pairs),
            min(pair.new.data["memory"] for pair in pairs),
        )

    def _confirm(self, grown: GrowingInput) -> GuardResult | None:
        stretch, factor = grown.stretch, grown.costs[-1].factor
        large_pairs = self._measure(self._call(stretch, factor))
        if len(large_pairs) < REPEATS:
            return None
        large = grown.costs[-1] = self._cost(factor, large_pairs)
        if not (large.is_slower or large.is_larger):
            return None
        if not self.context.corpus.python:  # the host's speed drifts, and the smaller run is mostly start-up
            self.start_up = self._start_up_seconds(stretch.call)
        small_pairs = self._measure(self._call(stretch, factor // STEP))
        small = self._cost(factor // STEP, small_pairs) if small_pairs else large
        size = factor * stretch.bytes_per_factor
        is_usual = size <= USUAL_FACTOR * len(key({"steps": stretch.value}))
        if large.is_slower:
            unit, old, new, verb = "seconds", large.old_seconds, large.new_seconds, "takes"
            grows_worse = large.ratio >= 1.5 * small.ratio and new >= 1.4 * STEP * small.new_seconds
        else:
            unit, old, new, verb = "bytes", large.old_bytes, large.new_bytes, "needs"
            grows_worse = new >= 1.6 * STEP * max(small.new_bytes, LEAST_BYTES / STEP**2) and not is_usual
        if not grows_worse and new < SLOWER * old:
            return None
        measure = "of CPU time" if unit == "seconds" else "of memory"
        detail = (
            f"{stretch.text(factor)}, a large input of {format_value(size, 'bytes')}, {verb} {_shown(new, unit)} "
            f"{measure}, where the baseline {verb} {_shown(old, unit)}"
        )
        example = _example(stretch, factor)
        if grows_worse or is_usual:
            return failed(detail + (", and the gap widens with the size" if grows_worse else ""), example)
        self.warning = warned(detail, example)
        return None


def _most_promising(inputs: list[GrowingInput], count: int) -> list[GrowingInput]:
    """Short timings are noisy, so half of the places go to the best of each kind of stretch, the likeliest first."""
    ranked = sorted(inputs, key=lambda grown: -grown.promise)
    live = sorted((grown for grown in ranked if not grown.has_ended), key=lambda grown: -grown.priority)
    reserved = [next((grown for grown in live if grown.stretch.how == how), None) for how in STRETCHES[: count // 2]]
    chosen = {id(grown): grown for grown in (*filter(None, reserved), *ranked)}
    return list(chosen.values())[:count]


def _shown(value: float, unit: str) -> str:
    return format_value(value, "seconds" if unit == "seconds" else "bytes")


def _inputs(context: GuardContext, most: int) -> list[GrowingInput]:
    """The entry points that the recorded calls use most come first, and of each name the calls of a useful size."""
    uses: Counter[str] = Counter()
    for call in context.corpus.variable_calls:
        uses[call["name"]] += 10 if len(call["steps"]) == 1 else 1
    by_name: dict[str, list[Call]] = {}
    for call in context.sample(2000, longest=1.0):
        by_name.setdefault(call["name"] if context.corpus.python else "", []).append(call)
    ranked: list[tuple[float, GrowingInput]] = []
    for rank, name in enumerate(sorted(by_name, key=lambda name: -uses[name])):
        calls = sorted(by_name[name], key=lambda call: abs(len(key({"steps": call["steps"]})) - 130))[:8]
        calls += sorted(by_name[name], key=lambda call: len(key(call)))[-1:]
        turns: Counter[str] = Counter()
        for stretch in (stretch for call in calls for stretch in stretches(call)):
            turns[stretch.how] += 1
            if stretch.bytes_per_factor * FIRST_FACTOR <= LARGEST_INPUT:
                has_many_items = "items" in stretch.how or "lines" in stretch.how
                priority = (2 if has_many_items else 1) * (1 + 1 / (1 + rank))
                ranked.append(((rank + 1) ** 0.7 * turns[stretch.how], GrowingInput(stretch, priority)))
    return [grown for _, grown in sorted(ranked, key=lambda entry: entry[0])[:most]]


def _example(stretch: Stretch, factor: int) -> str:
    """The input itself is too large to print, so this shows how it is made."""
    lines = [f"# {stretch.how}; time the call at a factor of {factor:,}:"]
    lines += [f"# factor {small}: {shortened(call_text(stretch.by(small)), 400)}" for small in (2, 3)]
    return "\n".join(lines)


GUARD = ScaleGuard()
