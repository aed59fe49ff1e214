"""The content of objects that keep it outside Python's attributes: arrays, tensors, images, matches, hashes."""

from __future__ import annotations

import copyreg
import functools
import re
import sys
from types import GetSetDescriptorType, MemberDescriptorType, MethodDescriptorType, WrapperDescriptorType
from typing import Any

from referee.core.behaviour.injected.public_names import is_public


@functools.lru_cache(maxsize=None)  # noqa: UP033
def native_bases(kind: Any) -> list[type]:
    """Lists the classes among its bases that are written in C, or the like."""
    return [
        base
        for base in kind.__mro__[:-1]
        if base.__name__ != "Generic"
        and any(
            isinstance(member, (WrapperDescriptorType, MethodDescriptorType, GetSetDescriptorType))
            and member.__objclass__ is base
            and name not in ("__dict__", "__weakref__")
            for name, member in vars(base).items()
        )
    ]


def native_attributes(value: Any) -> dict[str, Any]:
    attributes = {}
    kind: Any = type(value)
    for base in native_bases(kind):
        for name, member in vars(base).items():
            if is_public(name) and isinstance(member, (GetSetDescriptorType, MemberDescriptorType)):
                try:
                    attributes[name] = getattr(value, name)
                except Exception:
                    continue
    return attributes


def table_parts(value: Any) -> tuple[str, dict[str, Any]] | None:
    """Gives the name and the content of one of pandas' containers."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not hasattr(pandas, "api"):
        return None
    if isinstance(value, pandas.DataFrame):
        columns = [value.iloc[:, number].array for number in range(value.shape[1])]
        return "DataFrame", {"columns": value.columns, "index": value.index, "values": columns}
    if isinstance(value, pandas.Series):
        return "Series", {"name": value.name, "index": value.index, "values": value.array}
    if isinstance(value, (pandas.Index, pandas.api.extensions.ExtensionArray)):
        names = list(getattr(value, "names", ()))
        return "array", {"dtype": str(value.dtype), "names": names, "values": value.tolist()}
    if type(value).__module__.startswith("pandas") and pandas.api.types.is_scalar(value):
        return type(value).__name__, {"value": repr(value)}
    return None


def content(value: Any) -> dict[str, Any] | None:
    """Gives all that the object holds, through the first protocol that it supports. None if it supports none."""
    for protocol in (_known_type, _array_protocol, _buffer_protocol, _pickle_protocol):
        try:
            parts = protocol(value)
        except (RecursionError, MemoryError):
            raise
        except Exception:
            continue
        if parts is not None:
            return parts
    return None


def _known_type(value: Any) -> dict[str, Any] | None:
    if isinstance(value, re.Match):
        return {"groups": (value.group(), *value.groups()), "names": value.groupdict(), "spans": value.regs}
    if hasattr(value, "hexdigest") and hasattr(value, "digest_size"):
        return {"name": value.name, "digest": value.hexdigest() if value.digest_size else value.hexdigest(32)}
    return None


def _array_protocol(value: Any) -> dict[str, Any] | None:
    kind = type(value)
    if hasattr(kind, "__array_interface__") and isinstance(value.__array_interface__.get("data"), bytes):
        interface = value.__array_interface__  # an image, which needs no numpy
        palette = value.getpalette() if hasattr(value, "getpalette") else None
        parts = {name: interface[name] for name in ("shape", "typestr", "data")}
        return {**parts, "mode": getattr(value, "mode", None), "palette": palette}
    if not hasattr(kind, "__array__") and not hasattr(kind, "__array_interface__"):
        return None
    if hasattr(kind, "detach"):  # a tensor that tracks gradients refuses to be an array
        value = value.detach().cpu()
    if "numpy" in sys.modules:
        array = sys.modules["numpy"].asarray(value)
        return None if array.dtype == object and not array.shape else {"values": array}
    return {"dtype": str(value.dtype), "values": value.tolist()}


def _buffer_protocol(value: Any) -> dict[str, Any] | None:
    with memoryview(value) as view:
        values = view.tolist() if view.format in ("f", "d") else view.tobytes()
        return {"format": view.format, "shape": view.shape, "values": values}


def _pickle_protocol(value: Any) -> dict[str, Any] | None:
    reducer = copyreg.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(2)
    if isinstance(reduced, str):
        return {"name": reduced}
    _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    return {"made_from": arguments, "state": state, "items": list(items or ()), "pairs": list(pairs or ())}
