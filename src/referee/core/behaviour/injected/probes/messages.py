"""Collects what a call tells its caller beside its result: an exception's message and attributes, and warnings."""

from __future__ import annotations

import dis
import itertools
import warnings
from collections.abc import Iterator
from typing import Any

from referee.core.behaviour.injected.call_runner import CallRunner, awaited, is_exhaustion
from referee.core.behaviour.injected.public_names import PLAIN, is_public
from referee.core.behaviour.injected.value_description import public_type

MOST_ITEMS = 10_000
INCIDENTAL = "<Python's own message>"


def messages(runner: CallRunner, call: dict[str, Any]) -> dict[str, Any]:
    bound, outcome = runner.build(call["steps"]), {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = awaited(bound())
            if isinstance(result, Iterator):
                list(itertools.islice(result, MOST_ITEMS))
        except Exception as error:
            if is_exhaustion(error):
                raise
            outcome = _error_fields(runner, error)
    issued = [warning for warning in caught if warning.category is not ResourceWarning]  # that one comes at random
    outcome["the warnings"] = sorted({f"{public_type(warning.category)}: {warning.message}" for warning in issued})
    return {name: runner.describer.describe(value) for name, value in outcome.items()}


def _error_fields(runner: CallRunner, error: Exception) -> dict[str, Any]:
    """Only a message that the code wrote counts. Python's own, as for a bad index, vary with how the code is put."""
    last: Any = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    is_deliberate = runner.code.source(code.co_filename) and dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    if not is_deliberate and not runner.code.defines_class_of(error):
        return {"the message": INCIDENTAL}
    fields: dict[str, Any] = {"the message": str(error)}
    for name in filter(is_public, dir(error)):
        value = getattr(error, name, None)
        if type(value) in PLAIN and value is not None:
            fields[f"the attribute {name}"] = value
    return fields
