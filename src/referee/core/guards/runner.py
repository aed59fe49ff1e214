"""Decides which guards run, and applies the user's `guards` settings to their results."""

from dataclasses import replace

from referee.configs.behaviour import GuardAction
from referee.configs.schema import Config
from referee.core import guards
from referee.core.guards.context import GuardContext
from referee.core.guards.guard import Guard
from referee.core.model.behaviour import GuardResult
from referee.core.model.text import plain


class CannotRun(Exception):
    """A guard found, while it ran, that it does not apply. The message is the reason."""


def action(guard: Guard, config: Config) -> GuardAction:
    if guard.name in config.guards:
        return config.guards[guard.name]
    return guard.default if getattr(config, _switch(guard)) else "off"


def _switch(guard: Guard) -> str:
    return guards.OWN_SWITCHES.get(guard, "same_behaviour")


def enabled(config: Config) -> list[Guard]:
    return [guard for guard in guards.ALL if is_enabled(guard, config)]


def asked_for(config: Config) -> list[Guard]:
    """Gives the guards that the user turned on by name, and so counts on."""
    return [guard for guard in enabled(config) if guard.name in config.guards or guard in guards.OWN_SWITCHES]


def is_enabled(guard: Guard, config: Config) -> bool:
    return action(guard, config) != "off"


def not_yet_run(config: Config) -> dict[str, GuardResult]:
    """Gives every guard's result as it stands before any has run."""
    results: dict[str, GuardResult] = {}
    for guard in guards.ALL:
        if is_enabled(guard, config):
            reason = "it runs only on a candidate that would be kept"
        else:
            reason = "it is turned off" if guard.name in config.guards else f"set {_switch(guard)} to turn it on"
        results[guard.name] = GuardResult(name=guard.name, status="skipped", detail=reason)
    return results


def run(guard: Guard, context: GuardContext) -> GuardResult:
    try:
        reason = guard.skip_reason(context)
        result = GuardResult(status="skipped", detail=reason) if reason else guard.check(context)
    except CannotRun as cause:
        result = GuardResult(status="skipped", detail=str(cause))
    status, detail = result.status, result.detail
    if status == "failed" and action(guard, context.config) == "warn":
        status = "warned"
    elif status == "failed" and guard not in guards.BEFORE_MEASURING and _parent_fails_too(guard, context):
        status, detail = "warned", f"the best so far has this fault too, so verification will decide: {detail}"
    return GuardResult(name=guard.name, status=status, detail=plain(detail), example=plain(result.example))


def _parent_fails_too(guard: Guard, context: GuardContext) -> bool:
    """A guard samples, so it may meet only now a fault that an earlier keep brought. That is not this candidate's."""
    if context.parent is None:
        return False
    with context.replaying():
        pass  # gives the parent's checkout back
    of_parent = replace(context, candidate=context.parent, parent=None, evidence=None, _replayers=[])
    with of_parent.replaying():
        of_parent.search.reaching = context.search.reaching
        return not guard.skip_reason(of_parent) and guard.check(of_parent).status == "failed"
