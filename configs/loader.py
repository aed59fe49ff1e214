"""Reads a config file and flags into a `Config`, with errors that give the key, the line and the likely fix."""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from referee.configs import workdir
from referee.configs.errors import SetupError
from referee.configs.lenient_yaml import documents
from referee.configs.schema import PROPOSER_KINDS, SHORT_FORMS, Config
from referee.configs.units import decode

DEFAULT_NAMES = ("referee.yaml", "referee.yml")
MAX_BYTES = 256_000
MAX_VALUES = 10_000
Key = tuple[str | int, ...]


@dataclass(frozen=True)
class Loaded:
    """A config whose host paths are absolute and whose others are from the repository's root, and its file."""

    config: Config
    file: Path | None


def find(folder: Path) -> Path | None:
    """The config in this folder or above it, up to the repository's root."""
    for each in (folder, *folder.parents):
        if found := next((each / name for name in DEFAULT_NAMES if (each / name).is_file()), None):
            return found
        if (each / ".git").exists():
            break
    return None


def load(file: Path | None, overrides: Mapping[str, Any] | None = None, content: bytes | None = None) -> Loaded:
    """Read `file`, or `content` in its place, then apply the overrides that are not None, by dotted key."""
    document = _Document(file)
    data = document.read(content)
    if file:
        document.anchor_paths(data, file.absolute().parent)
    flags: dict[str, Any] = {}
    for dotted, value in (overrides or {}).items():
        if value is not None:
            *section, name = dotted.split(".")
            (flags.setdefault(section[0], {}) if section else flags)[name] = value
            document.overridden.add((*section, name))
            for each in value if isinstance(value, list) else [value]:
                document.require_text((*section, name), str(each))
    document.anchor_paths(flags, Path.cwd())
    _merge(data, flags)
    document.resolve_workdir(data)
    if "command" not in (data.get("metric") or {}) and not file:
        raise SetupError("There is no referee.yaml here. Give --metric 'COMMAND', or write one with `referee init`.")
    try:
        return Loaded(Config.model_validate(data), file.absolute() if file else None)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        first = min(
            error.errors(), key=lambda each: (each["type"] != "extra_forbidden", each["type"].endswith("_type"))
        )
        raise document.explain(first) from None


def _merge(data: dict[str, Any], flags: dict[str, Any]) -> None:
    for section, main_key in SHORT_FORMS.items():
        if isinstance(data.get(section), str | list):
            data[section] = {main_key: data[section]}
    if isinstance(data.get("proposer"), dict) and set(flags.get("proposer", ())) & set(PROPOSER_KINDS):
        same_kind = all(data["proposer"].get(kind) == flags["proposer"].get(kind) for kind in ("agent", "patches"))
        replaced = PROPOSER_KINDS if same_kind else (*PROPOSER_KINDS, "args", "base_url")
        data["proposer"] = {key: value for key, value in data["proposer"].items() if key not in replaced}
    for key, value in flags.items():
        both = isinstance(value, dict) and isinstance(data.get(key), dict)
        data[key] = data[key] | value if both else value


class _Document:
    """Keeps every scalar as the text that was typed, so that `ref: 1e5` and `checks: [true]` mean what they say."""

    def __init__(self, file: Path | None) -> None:
        self.file = file
        self.lines: dict[Key, int] = {}
        self.overridden: set[Key] = set()
        self.values = self.characters = 0

    def read(self, raw: bytes | None) -> dict[str, Any]:
        if self.file is None:
            return {}
        try:
            if raw is None:
                with self.file.open("rb") as stream:
                    raw = stream.read(MAX_BYTES + 1)
        except OSError as error:
            raise SetupError(f"Cannot read the config {self.file}: {error.strerror}.") from None
        if len(raw) > MAX_BYTES:
            raise SetupError(f"{self.file} is over {MAX_BYTES // 1000} kB, the limit for a config.")
        text = decode(raw)
        try:
            nodes = documents(text)
            data = self._value(nodes[0], ()) if nodes else {}
        except yaml.MarkedYAMLError as error:
            raise self._broken(error, text) from None
        except yaml.YAMLError as error:
            raise SetupError(f"{self.file} is not a YAML text file: {str(error).splitlines()[0]}.") from None
        except RecursionError:
            raise SetupError(f"{self.file} is nested too deeply to be a config.") from None
        if len(nodes) > 1:
            line = nodes[1].start_mark.line + 1
            raise SetupError(f"{self.file}, line {line}: a second YAML document starts here. Remove the --- above it.")
        if not isinstance(data, dict):
            raise SetupError(f"{self.file} should hold `key: value` lines, such as `metric: python bench.py`.")
        return data

    def _value(self, node: yaml.Node, key: Key) -> Any:
        self.values += 1
        if self.values > MAX_VALUES:
            raise SetupError(f"{self.file} holds over {MAX_VALUES:,} values, the limit for a config.")
        self.lines.setdefault(key, node.start_mark.line + 1)
        # YAML takes the ! of `! grep TODO` for an empty tag and drops it, which would turn the check around.
        mark = node.start_mark
        negated = isinstance(node, yaml.ScalarNode) and (mark.buffer or "").startswith("! ", mark.pointer)
        if negated or node.tag.startswith("!"):
            raise self._error(key, "a value that starts with ! needs quotes around it")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*key, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            self.characters += len(node.value)
            if self.characters > MAX_BYTES:
                raise SetupError(f"{self.file} is over {MAX_BYTES // 1000} kB with its aliases written out, the limit.")
            # JSON writes an emoji as two escapes, which YAML does not join.
            text = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
            self.require_text(key, text)
            return None if node.tag.endswith(":null") else text
        data = {}
        for name_node, value_node in node.value:
            if not isinstance(name_node, yaml.ScalarNode):
                raise self._error(key, "a value that starts with { needs quotes around it")
            self._value(name_node, key)  # a key counts towards the limits too
            name = name_node.value if len(key) > 1 else name_node.value.lower().replace("-", "_")
            first, self.lines[*key, name] = self.lines.get((*key, name)), name_node.start_mark.line + 1
            if first:
                raise self._error((*key, name), f"duplicate key, also on line {first}; keep one of them")
            data[name] = self._value(value_node, (*key, name))
        return {name: value for name, value in data.items() if value is not None or not _known(key, name)}

    def require_text(self, key: Key, text: str) -> None:
        """The ledger and the commands' environment can hold nothing else."""
        if "\0" in text:
            raise self._error(key, "it holds a NUL character; remove that")
        if re.search("[\ud800-\udfff]", text):
            raise self._error(key, "it is not valid Unicode; write the characters themselves, in UTF-8")

    def anchor_paths(self, data: dict[str, Any], folder: Path) -> None:
        for key in (("notes",), ("repo",), ("proposer", "patches")):
            section = data.get(key[0]) if key[1:] else data
            path = section.get(key[-1]) if isinstance(section, dict) else None
            if isinstance(section, dict) and isinstance(path, str) and not (key == ("repo",) and ":" in path):
                if (expanded := os.path.expanduser(path)).startswith("~"):
                    raise self._error(key, f"there is no home folder {path.split('/')[0]}")
                section[key[-1]] = os.path.realpath(folder / expanded)

    def resolve_workdir(self, data: dict[str, Any]) -> None:
        try:
            workdir.resolve(data)
        except ValueError as error:
            raise self._error(("workdir",), str(error)) from None

    def _broken(self, error: yaml.MarkedYAMLError, text: str) -> SetupError:
        unclosed = error.context and ("flow" in error.context or "quoted" in error.context or "key" in error.context)
        mark = (error.context_mark if unclosed else None) or error.problem_mark
        line = mark.line if mark else 0
        source = "".join(text.split("\n")[line : line + 1])
        if "\t" in source:
            fix = "Indent with spaces, not tabs"
        elif unclosed:
            fix = "Look for an unclosed bracket or quote, or a missing colon"
        else:
            fix = "Check the indentation, and quote a value that starts with > * or %, or that holds ': '"
        return SetupError(f"{self.file}, line {line + 1}: not valid YAML ({error.problem}). {fix}.")

    def explain(self, error: ErrorDetails) -> SetupError:
        key = tuple(part for part in error["loc"] if part != "Sandbox")  # an arm of a union, as pydantic names it
        if error["type"] == "extra_forbidden":
            return self._error(key, f"unknown key. {_suggestion(key)}")
        if error["type"] == "missing":
            return self._error(key, "this key is required" + "; add `metric: COMMAND`" * (key == ("metric",)))
        while key and key not in self.lines and key not in self.overridden:
            key = key[:-1]  # drops the names that pydantic gives to the arms of a union
        key = key or error["loc"][:2]
        if error["type"] == "value_error":
            return self._error(key, error["msg"].removeprefix("Value error, "))
        if error["type"] == "model_type":
            return self._error(key, f"expected keys under it, such as {', '.join(list(_fields(key))[:4])}")
        fix = ". Quote a command that holds ': '" if isinstance(error["input"], dict) else ""
        return self._error(key, f"{error['msg'].removeprefix('Input ')}, not {str(error['input'])[:60]!r}{fix}")

    def _error(self, key: Key, problem: str) -> SetupError:
        line = next((self.lines[key[:end]] for end in range(len(key), 0, -1) if key[:end] in self.lines), None)
        given = self.file is None or key[:2] in self.overridden
        where = "" if given else f"{self.file}, line {line}: " if line else f"{self.file}: "
        name = ".".join(part for part in key if isinstance(part, str))
        return SetupError(f"{where}{name}: {problem}{'' if problem.endswith(('?', '.')) else '.'}")


def _fields(key: Key) -> dict[str, Any]:
    """The keys that may stand under `key`."""
    if not key:
        return Config.model_fields
    field = Config.model_fields.get(str(key[0]))
    kinds = (field.annotation, *get_args(field.annotation)) if field else ()
    return next((kind.model_fields for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), {})


def _known(key: Key, name: str) -> bool:
    return len(key) < 2 and name in _fields(key)


def _suggestion(key: Key) -> str:
    name, siblings = str(key[-1]), list(_fields(key[:-1]))
    elsewhere = {inner: f"{outer}.{inner}" for outer in reversed(Config.model_fields) for inner in _fields((outer,))}
    elsewhere |= {outer: f"{outer}, at the top level" for outer in Config.model_fields}
    elsewhere |= {"max_iter": "budget.trials", "stall_limit": "budget.stall", "direction": "metric.better"}
    if name in elsewhere and not difflib.get_close_matches(name, siblings, 1, 0.85):
        return f"Did you mean {elsewhere[name]}?"
    if close := difflib.get_close_matches(name, siblings, 1):
        return f"Did you mean {close[0]}?"
    return f"The keys here are {', '.join(siblings)}."
