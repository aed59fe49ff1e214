"""The `usage` guard: do the ways of using the code that worked on the baseline still work?"""

import re
from collections.abc import Iterator
from typing import Any

from referee.configs.behaviour import GuardAction, GuardName
from referee.core.behaviour.call_text import CallScript, call_text, runnable, shortened
from referee.core.behaviour.calls import Call, grouped
from referee.core.behaviour.differential_testing import BatchResult
from referee.core.behaviour.outcome_pair import OutcomePair
from referee.core.behaviour.sequence_variation import is_reference
from referee.core.guards import caller_scripts
from referee.core.guards.caller_scripts import scripted
from referee.core.guards.context import GuardContext
from referee.core.guards.guard import failed, passed, skipped, warned
from referee.core.model.behaviour import GuardResult
from referee.core.model.text import counted, listed

CALLS, SECONDS = 40, 0.4
_COPIES = {
    "pickling": "pickle.loads(pickle.dumps({}))",
    "a deep copy": "copy.deepcopy({})",
    "a copy": "copy.copy({})",
    "a weak reference": "weakref.ref({})()",
}


class UsageGuard:
    name: GuardName = "usage"
    default: GuardAction = "reject"
    question = "Do one-shot iterators, pickling, copying and overridden methods still work?"

    def skip_reason(self, context: GuardContext) -> str | None:
        return context.needs_recorded_calls()

    def check(self, context: GuardContext) -> GuardResult:
        calls = context.sample(CALLS)
        scripts = [script for call in calls for script in (*_with_iterators(call), *_with_copies(call))]
        result = caller_scripts.compare(context, scripts, context.seconds(SECONDS))
        if pair := result.counterexample:
            return failed(caller_scripts.summary(pair), caller_scripts.example(pair))
        subclassed = _with_subclasses(context)
        if subclassed.counterexample:
            return _subclass_finding(subclassed.counterexample)
        if warning := _read_ahead(context, calls) or _bypassed_override(subclassed.agreed):
            return warning
        if not result.agreed:
            return skipped("the baseline supports none of the uses that it tries")
        uses = counted(len(result.agreed) + len(subclassed.agreed), "use")
        return passed(f"the same in {uses} of iterators, pickling, copies, weak references and subclasses")


def _is_sequence(stored: Any) -> bool:
    """One item is too few: much code takes that from an iterator only by accident."""
    items = stored.get("tuple") if isinstance(stored, dict) else stored
    return isinstance(items, list) and len(items) > 1


def _with_iterators(call: Call) -> Iterator[Call]:
    for name, stored in caller_scripts.arguments(call):
        if _is_sequence(stored):
            yield scripted(call, "with an iterator for a list", "CALL", unchanged=True, iterators=[name])


def _with_copies(call: Call) -> Iterator[Call]:
    last = call["steps"][-1]
    own = [name for name, stored in caller_scripts.arguments(call) if is_reference(stored)]
    objects = [name for name in own if name.startswith(f"arg{len(call['steps'])}_")]
    for purpose, copy in _COPIES.items():
        for name in objects[:1]:
            lines = f"original = {name}", f"{name} = {copy.format(name)}"
            yield scripted(call, f"after {purpose}", *lines, "CALL", unchanged=True)
            yield scripted(call, f"after {purpose}", "CALL", *lines, "CALL", unchanged=True)
        if "gives" in last or purpose == "pickling":
            yield scripted(
                call, f"after {purpose} of the result", "result = CALL", copy.format("result"), unchanged=True
            )
    if "call" in last:
        yield scripted(call, "pickling the function", "pickle.loads(pickle.dumps(function)) is function")


def _read_ahead(context: GuardContext, calls: list[Call]) -> GuardResult | None:
    """Compares how much of an iterator or a stream is left once the first of the results is there."""
    with_streams = [call for call in calls if any(map(_is_streamable, dict(caller_scripts.arguments(call)).values()))]
    scripts = []
    for call, survey in caller_scripts.surveyed(context, with_streams):
        first = "next(CALL, None)" if survey["is_lazy"] else "CALL"
        for name, stored in caller_scripts.arguments(call):
            if _is_sequence(stored):
                scripts.append(scripted(call, "reading ahead", first, f"len(list({name}))", iterators=[name]))
            elif _is_streamable(stored):
                scripts.append(scripted(call, "reading ahead", first, f"len({name}.read())"))

    def reads_no_further(pair: OutcomePair) -> bool:
        old, new = (outcome.description["fields"].get("result") for outcome in (pair.old, pair.new))
        return bool(pair.new.raises) or (isinstance(old, int) and isinstance(new, int) and new > old)

    pair = caller_scripts.compare(context, scripts, context.seconds(SECONDS / 2), reads_no_further).counterexample
    if pair is None:
        return None
    old, new = (outcome.description["fields"].get("result") for outcome in (pair.old, pair.new))
    detail = f"{shortened(call_text(pair.call), 120)} reads further ahead: it left {old} unread, and now leaves {new}"
    return warned(detail, caller_scripts.example(pair))


def _is_streamable(stored: Any) -> bool:
    return _is_sequence(stored) or (isinstance(stored, dict) and "stream" in stored)


def _with_subclasses(context: GuardContext) -> BatchResult:
    calls = [
        call for call in context.sample(5 * CALLS) if any("gives" in step and "call" in step for step in call["steps"])
    ]
    probes = grouped(call | {"probe": {"name": "subclasses:with_subclass"}} for call in calls[: 2 * CALLS])
    return context.tester.compare(probes, context.seconds(SECONDS / 2))


def _subclass_finding(pair: OutcomePair) -> GuardResult:
    base, script = pair.old.data["class"], CallScript.of(pair.call)
    statements = "\n".join([*script.setup, f"print(repr({script.last}))"])
    constructed = re.search(rf"[\w.]+\.{base}\b", statements)
    if constructed:
        statements = f"class Sub{base}({constructed[0]}): pass\n" + statements.replace(constructed[0], f"Sub{base}", 1)
    subject = f"with a subclass of {base}, {shortened(call_text(pair.call), 100)}"
    return failed(pair.summary(subject), pair.example(runnable(pair.call, [statements])))


def _bypassed_override(pairs: list[OutcomePair]) -> GuardResult | None:
    for pair in pairs:
        if bypassed := sorted(set(pair.old.data["called"]) - set(pair.new.data["called"])):
            return warned(
                f"{shortened(call_text(pair.call), 120)} no longer goes through {listed(bypassed)}, "
                "so a subclass's override of that is bypassed"
            )
    return None


GUARD = UsageGuard()
