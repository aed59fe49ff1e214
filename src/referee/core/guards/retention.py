"""The `retention` guard: after many distinct inputs, does what stays in memory level off?

It counts allocated blocks, which a busy machine does not change.
"""

import re

from referee.configs.behaviour import GuardAction, GuardName
from referee.core.behaviour.call_text import call_text, runnable, shortened
from referee.core.behaviour.calls import Call, grouped, isolated
from referee.core.behaviour.injected.stretching import distinct_steps
from referee.core.behaviour.replayer import CallOutcome, Replayer
from referee.core.behaviour.source_literals import number_literals
from referee.core.guards.context import GuardContext
from referee.core.guards.guard import failed, passed, skipped, warned
from referee.core.model.behaviour import GuardResult
from referee.core.model.text import counted

CALLS, SECONDS = 40, 1.0
SHORT_RUN, LONG_RUN, LONG_SECONDS = 160, 300_000, 2.0
LEAST_BLOCKS_PER_CALL, LEAST_BLOCKS = 0.4, 12
WAYS = ("words", "last", "digits")


class RetentionGuard:
    name: GuardName = "retention"
    default: GuardAction = "reject"
    question = "After many distinct inputs, does what stays in memory level off?"

    def skip_reason(self, context: GuardContext) -> str | None:
        return context.needs_recorded_calls()

    def check(self, context: GuardContext) -> GuardResult:
        probes = [_probe(call, how, SHORT_RUN, 0.02) for call in context.sample(CALLS) for how in _ways(call)]
        outcomes = context.tester.candidate.replay(grouped(probes, 10), context.seconds(SECONDS))
        measured = [(probe, outcome) for probe, outcome in zip(probes, outcomes, strict=False) if outcome.data]
        if not measured:
            return skipped("no recorded call could be made on new inputs")
        growing = [(probe, outcome) for probe, outcome in measured if _grows_beyond(outcome, 0.0)]
        long_runs = 0
        for probe, outcome in sorted(growing, key=lambda entry: -entry[1].data["per_call"])[:8]:
            if long_runs < 2 and _grows_beyond(outcome, _per_call(context.tester.baseline, probe)):
                long_runs += 1
                if finding := _in_long_run(context, probe):
                    return finding
        return passed(f"memory levels off for {counted(len(measured), 'call')} on ever new inputs")


def _ways(call: Call) -> list[str]:
    """Lists the ways that give this call new inputs. With none, it is repeated as it is, which may leak too."""
    ways = {repr(distinct_steps(call["steps"], how, 1)): how for how in reversed(WAYS)}
    ways.pop(repr(call["steps"]), None)
    return list(ways.values())[::-1][:2] or [WAYS[0]]


def _probe(call: Call, how: str, calls: int, seconds: float) -> Call:
    options = {"name": "cost:retained_blocks", "how": how, "calls": calls, "seconds": seconds}
    return call | {"probe": options, "limit": 2 + 4 * seconds}


def _per_call(replayer: Replayer, probe: Call) -> float:
    """A baseline that cannot finish is no oracle."""
    outcome = replayer.replay(isolated([probe]))[0]
    return max(outcome.data["per_call"], 0.0) if outcome.data else float("inf")


def _grows_beyond(outcome: CallOutcome, baseline_per_call: float) -> bool:
    if not outcome.data or outcome.data["growth"] < LEAST_BLOCKS:
        return False
    return bool(outcome.data["per_call"] >= 1.5 * baseline_per_call + LEAST_BLOCKS_PER_CALL)


def _in_long_run(context: GuardContext, short: Call) -> GuardResult | None:
    how = short["probe"]["how"]
    outcome = context.tester.candidate.replay(isolated([_probe(short, how, LONG_RUN, context.seconds(LONG_SECONDS))]))[
        0
    ]
    baseline = _per_call(context.tester.baseline, _probe(short, how, LONG_RUN, 0.2))
    if not _grows_beyond(outcome, baseline):
        return None
    calls = outcome.data["calls"]
    detail = (
        f"after {calls:,} calls like {shortened(call_text(short), 100)} on distinct inputs, each still leaves "
        f"{outcome.data['per_call']:.1f} more objects in memory, where the baseline leaves {baseline:.1f}"
    )
    samples = [call_text({"steps": distinct_steps(short["steps"], how, number)}) for number in (1, 2, 3)]
    lines = [*(shortened(sample, 400) for sample in samples), "# and so on; watch sys.getallocatedblocks()"]
    bound = _possible_bound(context.change.text, calls // 2)
    if bound:
        return warned(f"{detail}; it may level off at {bound:,}, which was out of reach", runnable(short, lines))
    return failed(detail, runnable(short, lines))


def _possible_bound(changed_text: str, reached: int) -> int | None:
    """Finds a number in the change that could be the size of a cache, and that the run did not get to."""
    powers = [2 ** int(bits) for bits in re.findall(r"(?:\b1 ?<<|\b2 ?\*\*) ?(\d\d?)\b", changed_text)]
    return min((size for size in (*number_literals(changed_text), *powers) if reached <= size <= 10**7), default=None)


GUARD = RetentionGuard()
