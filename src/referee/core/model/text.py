"""Makes text from commands and proposers safe to store and show."""

import re
from functools import lru_cache

from referee.configs.units import decode
from referee.core.system.secrets import redact

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[ -/]*[0-~])")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


_decoded = lru_cache(16)(decode)
"""A benchmark often prints the same in run after run."""


def plain(text: str) -> str:
    """The text with no escape codes, control characters or API keys."""
    return redact(_CONTROLS.sub("", _ESCAPES.sub("", text)))


def one_line(text: str, limit: int = 300) -> str:
    line = " ".join(plain(text[: limit * 20]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def tail(*streams: bytes, limit: int = 3000) -> str:
    """The end of each stream, where a failure usually shows."""
    texts = [text for stream in filter(None, streams) if (text := plain(_decoded(stream[-limit * 8 :])).strip("\n"))]
    share = limit // max(len(texts), 1)
    return "\n".join(text if len(text) <= share else "…" + text[-share:] for text in texts)


def listed(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def row_name(workload: str) -> str:
    """As the harness calls it. `tuning` and `held_out` are only the names of workloads that were given none."""
    return re.sub(r"^(?:tuning|held_out)/", "", workload)


def subject(text: str) -> str:
    """For a commit. It ends at a word, unless its first is too long."""
    line = one_line(text, 1000)
    if len(line) <= 72:
        return line
    return f"{line[:72].rpartition(' ')[0].rstrip(' ,;:') or line[:71]}…"
