"""Removes the metric from standard output, so that `same_output` can compare the rest."""

import json
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from referee.core.readers import regex_and_path
from referee.core.readers.formats import metric_lines, named_text
from referee.core.readers.lookup import normalize_name
from referee.core.readers.metric_choice import MetricChoice
from referee.core.readers.output import ESCAPES, find_json
from referee.core.readers.registry import READERS, TOOLS


def without_metric(choice: MetricChoice | None, stdout: bytes) -> bytes:
    """Remove METRIC lines and the chosen tool's report. All other bytes stay as they are."""
    if b"METRIC" not in stdout and (choice is None or choice.format == "metric"):
        return stdout
    text = stdout.decode(errors="surrogateescape")  # lossless, whatever the bytes
    if "METRIC" in text:
        text = _without_lines(text, re.compile(metric_lines.OWN_LINES).match, "METRIC")
    if choice and (choice.format in TOOLS or choice.stream in (None, "stdout")):
        text = _without_report(choice, text)
    return text.encode(errors="surrogateescape")


def _without_report(choice: MetricChoice, text: str) -> str:
    if choice.regex:
        return _without_matches(text, choice.regex)
    if choice.path:
        return _replace_json(text, partial(_without_path, path=choice.path))
    if choice.format == "text":
        name = normalize_name(choice.name)

        def has_metric(line: str) -> bool:
            return any(normalize_name(label) == name for label, _ in named_text.labelled_values(line))

        return _without_lines(text, has_metric, "[:=]")
    own_lines = READERS[choice.format].OWN_LINES
    if not own_lines:  # the whole output is the tool's
        return ""
    if choice.format in TOOLS:
        text = _replace_json(text, lambda document: None if _is_report(document) else document)
    return _without_lines(text, re.compile(own_lines).match)


def _without_matches(text: str, regex: str) -> str:
    pattern = regex_and_path.compile_regex(regex)
    deadline = time.process_time() + regex_and_path.REGEX_TIME

    def seconds_left() -> float:
        seconds = deadline - time.process_time()
        if seconds <= 0:
            raise TimeoutError
        return seconds

    try:
        filtered = _without_lines(text, lambda line: pattern.search(line, timeout=seconds_left()))
        if filtered != text:
            return filtered
        return pattern.sub("", text, timeout=seconds_left())  # the match may span lines
    except (TimeoutError, MemoryError):
        return text  # comparing too much is safe, and comparing too little is not


def _without_lines(text: str, should_remove: Callable[[str], object], needle: str = "") -> str:
    """Remove some lines, with their line ends. For speed, only lines that contain the regex `needle` are tested."""

    def replacement(line: re.Match[str]) -> str:
        plain = ESCAPES.sub("", line[0]).lstrip("\ufeff").rstrip("\r\n")
        return "" if should_remove(plain) else line[0]

    line_start = r"(?<![^\r\n])(?!(?<=\r)\n)"
    whole_line = r"[^\r\n]*+(?:\r\n?|\n)?"
    return re.sub(rf"{line_start}(?=[^\r\n]*?{needle}){whole_line}", replacement, text)


def _replace_json(text: str, change: Callable[[Any], Any]) -> str:
    """Apply `change` to each JSON document in the text. If it returns None, the document is removed."""
    pieces = []
    position = 0
    for document, start, end in find_json(text):
        changed = change(document)
        if changed is document:
            continue
        pieces.append(text[position:start])
        if changed is not None:
            pieces.append(json.dumps(changed))
        position = end
    return "".join([*pieces, text[position:]])


def _is_report(document: Any) -> bool:
    top = document[0] if isinstance(document, list) and document else document
    keys = {"results", "benchmarks", "Benchmarks", "primaryMetric", "files", "metrics", "reason", "median", "Median"}
    return isinstance(top, dict) and not keys.isdisjoint(top)


def _without_path(document: Any, path: str) -> Any:
    """Blank the value at a plain dotted path. Any other path could read the whole document, so that is removed."""
    if not re.fullmatch(r"[\w.]+", path):
        return None
    key, _, rest = path.partition(".")
    if not isinstance(document, dict) or key not in document:
        return document
    return document | {key: _without_path(document[key], rest) if rest else None}
