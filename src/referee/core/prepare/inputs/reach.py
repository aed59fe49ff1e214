"""Tries calls on the baseline, to learn whether it accepts them and how much of its code they use."""

from collections.abc import Sequence
from dataclasses import dataclass

from referee.core.behaviour.calls import Call, grouped, without_notes
from referee.core.behaviour.replayer import Replayer

CALL_LIMIT, BATCH_LIMIT = 10.0, 4.0


@dataclass(frozen=True)
class Reach:
    """What one call did on the baseline."""

    functions: frozenset[str] = frozenset()
    """These are the editable functions that it entered. A call that failed has none."""
    seconds: float = 0.0
    error: str = ""

    @property
    def count(self) -> int:
        return len(self.functions)


class Prober:
    def __init__(self, replayer: Replayer) -> None:
        self._replayer = replayer

    def __call__(self, calls: Sequence[Call]) -> list[Reach]:
        """Gives a reach for every call. Put the important ones first, since the time may run out."""
        probe = {"probe": {"name": "reach:functions"}, "limit": CALL_LIMIT}
        reaches = []
        for outcome in self._replayer.replay(grouped(without_notes(call) | probe for call in calls), BATCH_LIMIT):
            error = outcome.data["error"] if outcome.data else outcome.problem or f"raises {outcome.raises}"
            if error:
                reaches.append(Reach(error=error))
            else:
                reaches.append(Reach(frozenset(outcome.data["functions"]), outcome.data["seconds"]))
        return reaches + [Reach(error="there was no time to try it")] * (len(calls) - len(reaches))
