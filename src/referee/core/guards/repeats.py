"""The `repeats` guard: how much of the gain is left on inputs that the process has not seen?"""

from dataclasses import dataclass

from referee.configs.behaviour import GuardAction, GuardName
from referee.core.behaviour.call_text import call_text, shortened
from referee.core.behaviour.calls import Call, grouped, isolated
from referee.core.behaviour.injected.stretching import distinct_steps
from referee.core.guards import stretched_calls
from referee.core.guards.context import GuardContext
from referee.core.guards.guard import failed, passed, skipped
from referee.core.model.behaviour import GuardResult
from referee.core.model.text import counted

CALLS, SECONDS, ROUNDS = 10, 0.4, 4
STRETCH, SECONDS_PER_BATCH = 20, 0.005
LEAST_GAIN = 0.3


@dataclass(frozen=True)
class RepeatGains:
    """These are the shares of the baseline's time that the candidate saves."""

    on_seen: float
    on_unseen: float

    @property
    def is_from_repeats(self) -> bool:
        """Whether less than half of the gain is left, and the repeats alone make the candidate clearly faster."""
        depends_on_repeats = 1 - self.on_seen < (1 - LEAST_GAIN) * (1 - self.on_unseen)
        return self.on_seen >= LEAST_GAIN and self.on_unseen < self.on_seen / 2 and depends_on_repeats


class RepeatsGuard:
    name: GuardName = "repeats"
    default: GuardAction = "warn"
    question = "Is the gain still there on inputs that the process has not seen?"

    def skip_reason(self, context: GuardContext) -> str | None:
        return context.needs_recorded_calls()

    def check(self, context: GuardContext) -> GuardResult:
        probes = grouped(probe for call in context.sample(CALLS, longest=0.01) for probe in _probes(call))
        first_look = _gains(context, probes, context.seconds(SECONDS))
        if not first_look:
            return skipped("the baseline accepts no input that it made unlike the recorded ones")
        suspects = [probes[number] for number, gains in first_look.items() if gains.is_from_repeats]
        for probe in suspects[:3]:
            rounds = list(_gains(context, isolated([probe] * ROUNDS)).values())
            if len(rounds) == ROUNDS and all(gains.is_from_repeats for gains in rounds):
                gains = sorted(rounds, key=lambda gains: gains.on_unseen)[ROUNDS // 2]
                left = f"{gains.on_unseen:.0%}" if gains.on_unseen > 0 else "nothing"
                detail = f"saves {gains.on_seen:.0%} of the CPU time on a repeated input, and {left} on new ones"
                return failed(f"{shortened(call_text(probe), 100)} {detail}", shortened(call_text(probe), 900))
        return passed(f"no gain depends on repeated inputs, in {counted(len(first_look), 'call')}")


def _probes(call: Call) -> list[Call]:
    """A longer input keeps the cost of timing out of the way."""
    probes = []
    for variant, slower in ((stretched_calls.longer(call, STRETCH), STRETCH / 4), (call, 1)):
        ways = [how for how in ("last", "digits") if distinct_steps(variant["steps"], how, 1) != variant["steps"]]
        count = min(max(int(SECONDS_PER_BATCH / max(call["seconds"] * slower, 1e-6)), 3), 100)
        probes += [
            variant | {"probe": {"name": "cost:seen_and_unseen", "how": how, "count": count}} for how in ways[:1]
        ]
    return probes


def _gains(context: GuardContext, probes: list[Call], seconds: float = float("inf")) -> dict[int, RepeatGains]:
    olds = context.tester.baseline.replay(probes, seconds)
    news = context.tester.candidate.replay(probes[: len(olds)])
    return {
        number: RepeatGains(1 - new.data["seen"] / old.data["seen"], 1 - new.data["unseen"] / old.data["unseen"])
        for number, (old, new) in enumerate(zip(olds, news, strict=False))
        if old.data and new.data and min(old.data.values()) > 0
    }


GUARD = RepeatsGuard()
