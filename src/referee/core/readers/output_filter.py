"""Standard output without the metric, for `same_output`."""

import json
import re
import time
from collections.abc import Callable
from typing import Any

from referee.core.readers import regex_and_path
from referee.core.readers.formats import metric_lines, named_text
from referee.core.readers.lookup import key_of
from referee.core.readers.metric_choice import MetricChoice
from referee.core.readers.output import ESCAPES, find_json
from referee.core.readers.registry import READERS, TOOLS


def without_metric(choice: MetricChoice | None, stdout: bytes) -> bytes:
    """Standard output less METRIC lines and the chosen reader's own. All other bytes stay as they are."""
    if b"METRIC" not in stdout and (choice is None or choice.format == "metric"):
        return stdout
    text = stdout.decode(errors="surrogateescape")  # lossless, whatever the bytes
    if "METRIC" in text:
        text = _without(text, re.compile(metric_lines.OWN_LINES).match, "METRIC")
    if choice and (choice.format in TOOLS or choice.stream in (None, "stdout")):
        text = _without_report(choice, text)
    return text.encode(errors="surrogateescape")


def _without_report(choice: MetricChoice, text: str) -> str:
    if choice.regex:
        return _without_matches(text, choice.regex)
    if choice.path:
        return _replace_json(text, lambda document: _less(document, choice.path or ""))
    if choice.format == "text":
        name = key_of(choice.name)
        return _without(text, lambda line: any(key_of(label) == name for label, _ in named_text.pairs(line)), "[:=]")
    own = READERS[choice.format].OWN_LINES
    if choice.format in TOOLS:
        text = _replace_json(text, lambda document: None if _is_report(document) else document)
    return _without(text, re.compile(own).match) if own else ""


def _without_matches(text: str, regex: str) -> str:
    pattern, deadline = regex_and_path.compile_regex(regex), time.process_time() + regex_and_path.REGEX_TIME

    def left() -> float:
        if (seconds := deadline - time.process_time()) <= 0:
            raise TimeoutError
        return seconds

    try:
        kept = _without(text, lambda line: pattern.search(line, timeout=left()))
        return kept if kept != text else pattern.sub("", text, timeout=left())  # a match can span lines
    except (TimeoutError, MemoryError):
        return text  # then more is compared, never less


def _without(text: str, is_own: Callable[[str], object], needle: str = "") -> str:
    """The text less the lines that are the tool's own. Only lines that match `needle` somewhere are looked at."""

    def kept(line: re.Match[str]) -> str:
        return "" if is_own(ESCAPES.sub("", line[0]).lstrip("\ufeff").rstrip("\r\n")) else line[0]

    return re.sub(rf"(?<![^\r\n])(?!(?<=\r)\n)(?=[^\r\n]*?{needle})[^\r\n]*+(?:\r\n?|\n)?", kept, text)


def _replace_json(text: str, change: Callable[[Any], Any]) -> str:
    pieces, done = [], 0
    for document, start, end in find_json(text):
        if (changed := change(document)) is not document:
            pieces += [text[done:start], "" if changed is None else json.dumps(changed)]
            done = end
    return "".join([*pieces, text[done:]])


def _is_report(document: Any) -> bool:
    top = document[0] if isinstance(document, list) and document else document
    marks = {"results", "benchmarks", "Benchmarks", "primaryMetric", "files", "metrics", "reason", "median", "Median"}
    return isinstance(top, dict) and not marks.isdisjoint(top)


def _less(document: Any, path: str) -> Any:
    """The document without the key at a plain dotted path. Any other path could read all of it, so nothing stays."""
    if not re.fullmatch(r"[\w.]+", path):
        return None
    key, _, rest = path.partition(".")
    if not isinstance(document, dict) or key not in document:
        return document
    return document | {key: _less(document[key], rest) if rest else None}
