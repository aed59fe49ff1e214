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
    """Takes escape codes, control characters and secrets out of the text."""
    return redact(_CONTROLS.sub("", _ESCAPES.sub("", text)))


def one_line(text: str, limit: int = 300) -> str:
    line = " ".join(plain(text[: limit * 20]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def tail(*streams: bytes, limit: int = 3000) -> str:
    """Gives the end of each stream, where a failure usually shows."""
    texts = [plain(_decoded(stream[-limit * 8 :])).strip("\n") for stream in streams if stream]
    texts = [text for text in texts if text]
    share = limit // max(len(texts), 1)
    return "\n".join(text if len(text) <= share else "…" + text[-share:] for text in texts)


def listed(names: list[str], most: int = 5) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def row_name(workload: str) -> str:
    """Gives a row's name as the harness has it. `tuning` and `held_out` only stand for workloads that have no name."""
    return re.sub(r"^(?:tuning|held_out)/", "", workload)


def subject(text: str) -> str:
    """Shortens the text to a commit's subject, which ends at a word unless the first is too long."""
    line = one_line(text, 1000)
    if len(line) <= 72:
        return line
    return f"{line[:72].rpartition(' ')[0].rstrip(' ,;:') or line[:71]}…"
