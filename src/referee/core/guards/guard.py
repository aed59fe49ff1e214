"""The interface of a guard, and the results that it can give."""

from typing import Protocol

from referee.configs.behaviour import GuardAction, GuardName
from referee.core.guards.context import GuardContext
from referee.core.model.behaviour import GuardResult


class Guard(Protocol):
    """One general question that is put to both versions, with the baseline as the oracle."""

    name: GuardName
    default: GuardAction
    question: str
    """What it asks of a candidate, in one sentence whose good answer is yes. Briefs and plans show this."""

    def skip_reason(self, context: GuardContext) -> str | None:
        """Says why the guard does not apply, or returns None if it does."""

    def check(self, context: GuardContext) -> GuardResult:
        """A finding is `failed`, which the action `warn` softens. `warned` is for what never rejects."""


def passed(detail: str) -> GuardResult:
    return GuardResult(status="passed", detail=detail)


def failed(detail: str, example: str = "") -> GuardResult:
    return GuardResult(status="failed", detail=detail, example=example)


def warned(detail: str, example: str = "") -> GuardResult:
    return GuardResult(status="warned", detail=detail, example=example)


def skipped(reason: str) -> GuardResult:
    return GuardResult(status="skipped", detail=reason)
