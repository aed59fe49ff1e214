"""The `diagnostics` guard: are exception messages, their attributes and warnings the same?"""

from referee.configs.behaviour import GuardAction, GuardName
from referee.core.behaviour.calls import grouped, round_robin
from referee.core.behaviour.injected.probes.messages import INCIDENTAL
from referee.core.behaviour.outcome_pair import OutcomePair
from referee.core.guards.context import GuardContext
from referee.core.guards.guard import failed, passed, skipped
from referee.core.model.behaviour import GuardResult
from referee.core.model.text import counted

RECORDED_CALLS, INVENTED_CALLS, SECONDS = 1000, 200, 1.0
QUICK = 0.002


class DiagnosticsGuard:
    name: GuardName = "diagnostics"
    default: GuardAction = "warn"
    question = "Are exception messages and warnings the same?"

    def skip_reason(self, context: GuardContext) -> str | None:
        return None

    def check(self, context: GuardContext) -> GuardResult:
        """For a command, the standard error of the runs that fail is compared."""
        raising = [call | {"limit": context.corpus.limit} for call in context.corpus.variable_calls if call["raises"]]
        recorded = round_robin(raising)[:RECORDED_CALLS] + context.sample(RECORDED_CALLS, longest=1.0)
        calls = context.search.invented_calls(INVENTED_CALLS) + recorded
        calls.sort(key=lambda call: (not call.get("raises"), not call.get("reached"), call.get("seconds", 0) > QUICK))
        probes = grouped(call | {"probe": {"name": "messages:messages"}} for call in calls)
        ignore = _is_pythons_own_message if context.corpus.python else _is_no_error_message
        result = context.tester.compare(probes, context.seconds(SECONDS), ignore=ignore)
        if pair := result.counterexample:
            return failed(pair.summary(), pair.example())
        if not result.agreed:
            return skipped("the baseline's messages differ from run to run")
        if not context.corpus.python and not any(pair.old.raises for pair in result.agreed):
            return skipped("the command failed on no input, so there was no message to compare")
        return passed(f"the same messages and warnings on {counted(len(result.agreed), 'input')}")


def _is_pythons_own_message(pair: OutcomePair) -> bool:
    """The baseline wrote no message, or the call ends otherwise, which is for the `results` guard to judge."""
    if not (pair.old.detail and pair.new.detail):
        return False  # the descriptions come with the second look
    old, new = (outcome.description["fields"].get("the message") for outcome in (pair.old, pair.new))
    is_about_error = bool(pair.difference and "the warnings" not in pair.difference.where)
    return (old is None) != (new is None) or (is_about_error and old == INCIDENTAL)


def _is_no_error_message(pair: OutcomePair) -> bool:
    """A run that succeeds may log anything, and a stack trace changes with every edit."""
    errors = pair.old.description["fields"].get("errors", "")
    is_trace = any(sign in errors for sign in ("Traceback (most", "\n    at ", "panicked at", "goroutine ", "\n\tat "))
    return not pair.old.raises or pair.old.raises != pair.new.raises or is_trace


GUARD = DiagnosticsGuard()
