"""Harmless stand-ins for secrets. A recorded call holds none of the real values, and a replay never gets them."""

import base64
import re
from collections.abc import Mapping
from typing import Any

from referee.core.system import secrets


class HoldsSecret(Exception):
    """A pickled argument has a secret in it, where no other value can be put."""


def for_secrets(variables: Mapping[str, str | None] | None = None) -> dict[str, str]:
    """Maps each secret of this process, and of these variables, to a text of the same length and shape."""
    values = list(secrets.known())
    for name, value in (variables or {}).items():
        if value and secrets.is_secret(name, value):
            passwords = [value[start:end] for _, start, end in secrets.literals(value)]
            values += passwords or [value.strip()]
    values.sort(key=len, reverse=True)  # one may hold another
    return {value: _stand_in(value) for value in values if len(value) >= secrets.SHORTEST_SECRET}


def _stand_in(secret: str) -> str:
    return re.sub(r"\d", "0", re.sub(r"[^\W\d_]", "a", secret))


def applied(stored: Any, stand_ins: Mapping[str, str]) -> Any:
    """Returns the JSON value with a stand-in in the place of each secret."""
    if isinstance(stored, str):
        for secret, stand_in in stand_ins.items():
            stored = stored.replace(secret, stand_in)
        return stored
    if isinstance(stored, list):
        return [applied(item, stand_ins) for item in stored]
    if not isinstance(stored, dict):
        return stored
    kind, content = next(iter(stored.items()), ("", ""))
    if kind in ("pickle", "function") and "text" in stored:
        data = base64.b64decode(content)
        if any(secret.encode(errors="replace") in data for secret in stand_ins):
            raise HoldsSecret
    return {name: applied(part, stand_ins) for name, part in stored.items()}
