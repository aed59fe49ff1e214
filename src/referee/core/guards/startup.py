"""The `startup` guard: is starting, with the first call, clearly slower?"""

from referee.configs.behaviour import GuardAction, GuardName
from referee.configs.units import format_value
from referee.core.behaviour.call_text import call_text, shortened
from referee.core.behaviour.calls import Call, isolated, key
from referee.core.behaviour.python_replayer import PythonReplayer
from referee.core.behaviour.replayer import Replayer
from referee.core.guards.context import GuardContext
from referee.core.guards.guard import failed, passed, skipped
from referee.core.model.behaviour import GuardResult

CALLS, ROUNDS = 6, 5
SLOWER, LEAST_SECONDS = 1.3, 0.01


class StartupGuard:
    name: GuardName = "startup"
    default: GuardAction = "warn"
    question = "Is starting, with the first call, about as quick?"

    def skip_reason(self, context: GuardContext) -> str | None:
        return None

    def check(self, context: GuardContext) -> GuardResult:
        """The versions take turns, and each one's least CPU time counts. One round in which they are close ends it."""
        calls = context.sample(CALLS, longest=0.01 if context.corpus.python else 1.0)
        if not context.corpus.python:
            calls = sorted(calls, key=lambda call: len(key(call)))[:1]
        olds: list[list[float]] = []
        news: list[list[float]] = []
        for _ in range(ROUNDS):
            olds.append(_seconds(context.tester.baseline, calls))
            news.append(_seconds(context.tester.candidate, calls))
            least = zip(calls, map(min, zip(*olds, strict=True)), map(min, zip(*news, strict=True)), strict=True)
            measured = [(call, old, new) for call, old, new in least if old + new < float("inf")]
            if not measured:
                return skipped("no recorded call could be timed")
            call, old, new = max(measured, key=lambda entry: entry[2] - entry[1])
            times = f"{format_value(new, 'seconds')} of CPU time, and the baseline {format_value(old, 'seconds')}"
            if new < SLOWER * old + LEAST_SECONDS:
                return passed(f"starting, with a first call, takes {times}")
        return failed(f"starting, with {shortened(call_text(call), 100)}, takes {times}", call_text(call))


def _seconds(replayer: Replayer, calls: list[Call]) -> list[float]:
    """Times each call as the first of a new process."""
    importing = 0.0
    if isinstance(replayer, PythonReplayer):
        replayer.restart(replayer.seed)
        importing = replayer.imports().seconds
        calls = [call | {"probe": {"name": "cost:one_call", "describe": False}} for call in calls]
    outcomes = replayer.replay(isolated(calls))
    seconds = [importing + outcome.data["seconds"] if outcome.data else float("inf") for outcome in outcomes]
    return seconds + [float("inf")] * (len(calls) - len(seconds))


GUARD = StartupGuard()
