"""The `state` guard: does the candidate still agree after a caller has changed something that it may have kept?"""

import itertools
from collections.abc import Iterator
from typing import Any

from referee.configs.behaviour import GuardAction, GuardName
from referee.core.behaviour.call_text import call_text, shortened
from referee.core.behaviour.calls import Call, grouped, replaced, values, without_notes
from referee.core.guards import caller_scripts
from referee.core.guards.caller_scripts import scripted
from referee.core.guards.context import GuardContext
from referee.core.guards.guard import failed, passed, skipped
from referee.core.model.behaviour import GuardResult
from referee.core.model.text import counted

CALLS, SECONDS = 40, 0.5
_EDITS = {
    "list": ("{0}.append({0}[-1])", "{0}.pop()", "{0}[:] = [{0}[0]] * len({0})", "{0}.reverse()"),
    "empty list": ("{0}.append(1)",),
    "dict": ("del {0}[next(iter({0}))]", "{0}.update(zip(list({0}), reversed(list({0}.values()))))"),
    "empty dict": ("{0}['new'] = 1",),
    "set": ("{0}.clear()",),
    "empty set": ("{0}.add(1)",),
    "bytearray": ("{0}[0] ^= 1",),
    "array": ("{0}[...] += 1",),
    "bool": ("{0} = not {0}",),
    "int": ("{0} += 1",),
    "float": ("{0} += 1",),
    "str": ("{0} += 'x'",),
}


class StateGuard:
    name: GuardName = "state"
    default: GuardAction = "reject"
    question = "Is it still right after a caller alters an earlier result, an argument or a public attribute?"

    def skip_reason(self, context: GuardContext) -> str | None:
        return context.needs_recorded_calls()

    def check(self, context: GuardContext) -> GuardResult:
        calls = context.sample(CALLS)
        if finding := _changed_settings(context, calls) or _confused_types(context, calls):
            return finding
        surveyed = caller_scripts.surveyed(context, calls)
        scripts = [script for call, survey in surveyed for script in _alterations(call, survey["targets"])]
        result = caller_scripts.compare(context, scripts, context.seconds(SECONDS))
        if pair := result.counterexample:
            return failed(caller_scripts.summary(pair), caller_scripts.example(pair))
        if not calls:
            return skipped("no recorded call gives a result")
        altered = counted(len(result.agreed), "alteration")
        return passed(f"the same after {altered} of results, arguments and attributes; settings are left alike")


def _alterations(call: Call, targets: list[tuple[str, str]]) -> Iterator[Call]:
    for target, kind in targets:
        for edit in (template.format(target) for template in _EDITS.get(kind, ())):
            if target.startswith("result"):
                purpose = "after a caller alters an earlier result"
                yield scripted(call, purpose, "result = CALL", edit, "REBUILD", "CALL", unchanged=True)
                if len(call["steps"]) > 1:
                    yield scripted(call, purpose, "result = CALL", edit, "CALL", unchanged=True)
                continue
            purpose = f"after a caller alters {'a public attribute' if '.' in target else 'an argument'}"
            yield scripted(call, purpose, "CALL", edit, "CALL")
            yield scripted(call, f"{purpose} later", "result = CALL", edit, "result", unchanged=True)
            if len(call["steps"]) > 1:
                yield scripted(call, purpose, edit, "CALL")


def _equal_values(value: Any) -> list[Any]:
    if isinstance(value, str | list) or not -(2**53) < value < 2**53 or value != int(value):
        return []
    equals = [int(value), float(value), *([bool(value)] if value in (0, 1) else [])]
    return [equal for equal in equals if type(equal) is not type(value)]


def _confused_types(context: GuardContext, calls: list[Call]) -> GuardResult | None:
    """A cache takes 1, 1.0 and True for one key. Only a value on which both versions agree by itself is tried."""
    twins: list[Call] = []
    for call in calls:
        for path, value in itertools.islice(values(call), 6):
            for equal in _equal_values(value):
                notes = {"twin_of": without_notes(call), "group": (int, float, bool).index(type(equal))}
                twins.append(replaced(call, path, equal) | notes)
    apart = sorted(twins[:CALLS], key=lambda twin: twin["group"])
    agreed = context.tester.compare(apart, ignore=lambda _: True).agreed
    sequences = []
    for twin in (pair.call for pair in agreed):
        sequences.append(twin | {"before": [twin["twin_of"]]})
        sequences.append(twin["twin_of"] | {"before": [without_notes(twin)], "limit": twin["limit"]})
    pair = context.tester.compare(grouped(sequences, 4)).counterexample
    if pair is None:
        return None
    subject = f"after an equal value of another type, {shortened(call_text(pair.call), 120)}"
    return failed(pair.summary(subject), pair.example())


def _changed_settings(context: GuardContext, calls: list[Call]) -> GuardResult | None:
    old, new = (replayer.imports().settings for replayer in context.python_replayers)
    for name in sorted({*old, *new}):
        if old.get(name) != new.get(name):
            was, now = (settings.get(name, "left alone") for settings in (old, new))
            program = "\n".join(
                f"import {module}" for module in list(context.python_replayers[0].interpreter.modules)[-1:]
            )
            return failed(f"after the import, {name} was {was}, and is now {now}", program)
    probes = grouped(call | {"probe": {"name": "global_state:changed_settings"}} for call in calls[: CALLS // 2])
    pair = context.tester.compare(probes).counterexample
    return failed(pair.summary(), pair.example()) if pair else None


GUARD = StateGuard()
