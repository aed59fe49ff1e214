"""Writes a described value as a person would, in Python."""

from __future__ import annotations

from typing import Any

_BRACKETS = {"list": ("[", "]"), "tuple": ("(", ")"), "set": ("{", "}")}


def value_text(value: Any, depth: int = 4) -> str:
    if not isinstance(value, dict):
        return ascii(value)
    kind = value["is"]
    if kind == "folded":
        return f"{value['count']:,} items with the digest {value['text'][:8]}"
    if "text" in value:
        return {"str": "", "bytes": "b"}.get(kind, f"{kind} ") + ascii(value["text"])
    if not depth or len(value) == 1:
        return str(kind)
    if "pairs" in value:
        pairs = (f"{value_text(key, depth - 1)}: {value_text(item, depth - 1)}" for key, item in value["pairs"])
        return "{" + ", ".join(pairs) + "}"
    if "fields" in value:
        fields = value["fields"]
        shown = ", ".join(f"{name}={value_text(field, depth - 1)}" for name, field in fields.items())
        return f"{kind}({value_text(fields['str()']) if 'str()' in fields else shown})"
    opening, closing = _BRACKETS.get(kind) or (f"{kind}(", ")")
    return f"{opening}{', '.join(value_text(item, depth - 1) for item in value['items'])}{closing}"
