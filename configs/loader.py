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
from referee.configs.lenient_yaml import parse_documents
from referee.configs.schema import PROPOSER_KINDS, SHORT_FORMS, Config, FurtherObjective
from referee.configs.units import decode

DEFAULT_NAMES = ("referee.yaml", "referee.yml")
MAX_BYTES = 256_000
MAX_VALUES = 10_000
Key = tuple[str | int, ...]
"""The path to a value in the config, such as `("budget", "time")` or `("checks", 0)`."""
_UNION_ARM = re.compile(r"^Sandbox$|\bChallengerConfig\b")
"""Pydantic puts these names for the arms of a union into an error's location."""
_OBJECTIVES = ("metric", "also")
_HOST_PATH_KEYS = (("notes",), ("repo",), ("proposer", "patches"))


@dataclass(frozen=True)
class Loaded:
    """A validated config and the file that it came from.

    Paths on the host are absolute. Paths in the repository are relative to its root.
    """

    config: Config
    file: Path | None


def find(folder: Path) -> Path | None:
    """Look for a config file in this folder and those above it, up to the repository's root."""
    for parent in (folder, *folder.parents):
        for name in DEFAULT_NAMES:
            if (parent / name).is_file():
                return parent / name
        if (parent / ".git").exists():
            break
    return None


def load(file: Path | None, overrides: Mapping[str, Any] | None = None, content: bytes | None = None) -> Loaded:
    """Read `file`, or `content` in its place, then apply the overrides that are not None, by dotted key."""
    parser = _ConfigParser(file)
    data = parser.read(content)
    if file:
        parser.make_paths_absolute(data, file.absolute().parent)
    flags = parser.read_overrides(overrides or {})
    parser.make_paths_absolute(flags, Path.cwd())
    _merge(data, flags)
    parser.resolve_workdir(data)
    if "command" not in (data.get("metric") or {}) and not file:
        raise SetupError("There is no referee.yaml here. Give --metric 'COMMAND', or write one with `referee init`.")
    try:
        return Loaded(Config.model_validate(data), file.absolute() if file else None)
    except ValidationError as error:
        raise parser.explain(min(error.errors(), key=_reporting_order)) from None


def _reporting_order(error: ErrorDetails) -> tuple[bool, bool]:
    """Put unknown keys first, since a misspelt key also shows up as a missing one, and type errors last."""
    return error["type"] != "extra_forbidden", error["type"].endswith("_type")


def _merge(data: dict[str, Any], flags: dict[str, Any]) -> None:
    """Apply the command line's flags to the file's data, in place."""
    for section, main_key in SHORT_FORMS.items():
        if isinstance(data.get(section), str | list):
            data[section] = {main_key: data[section]}
    if isinstance(data.get("proposer"), dict) and set(flags.get("proposer", ())) & set(PROPOSER_KINDS):
        # A proposer given as a flag replaces the file's. The file's `args` and `base_url` only suit the same tool.
        same_kind = all(data["proposer"].get(kind) == flags["proposer"].get(kind) for kind in ("agent", "patches"))
        replaced = PROPOSER_KINDS if same_kind else (*PROPOSER_KINDS, "args", "base_url")
        data["proposer"] = {key: value for key, value in data["proposer"].items() if key not in replaced}
    if flags.get("challenger") and isinstance(data.get("challenger"), dict):
        del flags["challenger"]  # The flag asks for a challenge, and the file says by whom.
    for key, value in flags.items():
        if isinstance(value, dict) and isinstance(data.get(key), dict):
            data[key] = data[key] | value
        else:
            data[key] = value


class _ConfigParser:
    """Turns a config file and flags into plain data, and remembers where each key came from for error messages.

    Every scalar stays the text that was typed, so that `ref: 1e5` is not a number and `checks: [true]` is a command.
    """

    def __init__(self, file: Path | None) -> None:
        self.file = file
        self.lines: dict[Key, int] = {}
        self.overridden: set[Key] = set()
        # YAML aliases can make a small file expand without bound, so both of these are capped.
        self.value_count = 0
        self.character_count = 0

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
            nodes = parse_documents(text)
            data = self._convert(nodes[0], ()) if nodes else {}
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error, text) from None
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

    def read_overrides(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        """Turn `{"budget.time": "5m"}` into `{"budget": {"time": "5m"}}`, leaving out values that are None."""
        flags: dict[str, Any] = {}
        for dotted_key, value in overrides.items():
            if value is None:
                continue
            key = tuple(dotted_key.split("."))
            section = flags.setdefault(key[0], {}) if len(key) > 1 else flags
            section[key[-1]] = value
            self.overridden.add(key)
            items = value if isinstance(value, list) else [value]
            for item in items:
                self._require_storable(key, str(item))
        return flags

    def _convert(self, node: yaml.Node, key: Key) -> Any:
        self.value_count += 1
        if self.value_count > MAX_VALUES:
            raise SetupError(f"{self.file} holds over {MAX_VALUES:,} values, the limit for a config.")
        mark = node.start_mark
        self.lines.setdefault(key, mark.line + 1)
        # YAML takes the ! of `! grep TODO` for an empty tag and drops it, which would invert the check.
        negated = isinstance(node, yaml.ScalarNode) and (mark.buffer or "").startswith("! ", mark.pointer)
        if negated or node.tag.startswith("!"):
            raise self._error(key, "a value that starts with ! needs quotes around it")
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*key, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, key)
        return self._convert_scalar(node, key)

    def _convert_scalar(self, node: yaml.Node, key: Key) -> str | None:
        self.character_count += len(node.value)
        if self.character_count > MAX_BYTES:
            raise SetupError(f"{self.file} is over {MAX_BYTES // 1000} kB with its aliases written out, the limit.")
        # JSON writes an emoji as a pair of surrogate escapes, which YAML does not join.
        text: str = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        self._require_storable(key, text)
        return None if node.tag.endswith(":null") else text

    def _convert_mapping(self, node: yaml.MappingNode, key: Key) -> dict[str, Any]:
        data = {}
        for name_node, value_node in node.value:
            if not isinstance(name_node, yaml.ScalarNode):
                raise self._error(key, "a value that starts with { needs quotes around it")
            self._convert(name_node, key)  # a key counts towards the limits too
            name = name_node.value
            if _holds_own_keys(key):  # other keys are the user's own, such as the names of workloads
                name = name.lower().replace("-", "_")
            child_key = (*key, name)
            earlier_line = self.lines.get(child_key)
            self.lines[child_key] = name_node.start_mark.line + 1
            if earlier_line:
                raise self._error(child_key, f"duplicate key, also on line {earlier_line}; keep one of them")
            data[name] = self._convert(value_node, child_key)
        # An empty key counts as absent. If it is unknown it stays, so that validation reports it.
        return {name: value for name, value in data.items() if value is not None or not _is_known(key, name)}

    def _require_storable(self, key: Key, text: str) -> None:
        """Refuse text that the ledger or a command's environment could not hold."""
        if "\0" in text:
            raise self._error(key, "it holds a NUL character; remove that")
        if re.search("[\ud800-\udfff]", text):
            raise self._error(key, "it is not valid Unicode; write the characters themselves, in UTF-8")

    def make_paths_absolute(self, data: dict[str, Any], folder: Path) -> None:
        """Resolve the paths that name something on the host, as seen from `folder`."""
        for key in _HOST_PATH_KEYS:
            section = data.get(key[0]) if len(key) > 1 else data
            if not isinstance(section, dict):
                continue
            path = section.get(key[-1])
            if not isinstance(path, str):
                continue
            if key == ("repo",) and ":" in path:  # a git URL
                continue
            expanded = os.path.expanduser(path)
            if expanded.startswith("~"):
                raise self._error(key, f"there is no home folder {path.split('/')[0]}")
            section[key[-1]] = os.path.realpath(folder / expanded)

    def resolve_workdir(self, data: dict[str, Any]) -> None:
        try:
            workdir.resolve(data)
        except ValueError as error:
            raise self._error(("workdir",), str(error)) from None

    def _syntax_error(self, error: yaml.MarkedYAMLError, text: str) -> SetupError:
        unclosed = error.context and ("flow" in error.context or "quoted" in error.context or "key" in error.context)
        # The parser notices an unclosed bracket or quote only later, so point at where it was opened.
        mark = error.context_mark if unclosed and error.context_mark else error.problem_mark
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
        """Reword one of pydantic's errors for the person who wrote the config."""
        key = tuple(part for part in error["loc"] if not _UNION_ARM.search(str(part)))
        if error["type"] == "extra_forbidden":
            return self._error(key, f"unknown key. {_suggestion(key)}")
        if error["type"] == "missing":
            fix = "; add `metric: COMMAND`" if key == ("metric",) else ""
            return self._error(key, f"this key is required{fix}")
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
        name = ".".join(part for part in key if isinstance(part, str))
        if not problem.endswith(("?", ".")):
            problem += "."
        return SetupError(f"{self._location(key)}{name}: {problem}")

    def _location(self, key: Key) -> str:
        """Return a message's prefix: the file and the line of the key, or of its nearest parent. A flag has none."""
        if self.file is None or key[:2] in self.overridden:
            return ""
        while key:
            if key in self.lines:
                return f"{self.file}, line {self.lines[key]}: "
            key = key[:-1]
        return f"{self.file}: "


def _fields(key: Key) -> dict[str, Any]:
    """Return the fields that are allowed under `key`, by name."""
    if not key:
        return Config.model_fields
    if key[:2] == _OBJECTIVES:
        return FurtherObjective.model_fields
    field = Config.model_fields.get(str(key[0]))
    if field is None:
        return {}
    for annotation in (field.annotation, *get_args(field.annotation)):
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            return annotation.model_fields
    return {}


def _holds_own_keys(key: Key) -> bool:
    return len(key) < 2 or key[:2] == _OBJECTIVES


def _is_known(key: Key, name: str) -> bool:
    return _holds_own_keys(key) and name in _fields(key)


def _suggestion(key: Key) -> str:
    """Guess what an unknown key was meant to be: a key of another section, or a similar one of its own."""
    name = str(key[-1])
    siblings = list(_fields(key[:-1]))
    elsewhere = {inner: f"{outer}.{inner}" for outer in reversed(Config.model_fields) for inner in _fields((outer,))}
    elsewhere |= {outer: f"{outer}, at the top level" for outer in Config.model_fields}
    elsewhere |= {"max_iter": "budget.trials", "stall_limit": "budget.stall", "direction": "metric.better"}
    if name in elsewhere and not difflib.get_close_matches(name, siblings, n=1, cutoff=0.85):
        return f"Did you mean {elsewhere[name]}?"
    similar = difflib.get_close_matches(name, siblings, n=1)
    if similar:
        return f"Did you mean {similar[0]}?"
    return f"The keys here are {', '.join(siblings)}."
