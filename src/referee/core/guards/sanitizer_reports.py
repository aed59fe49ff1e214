"""Reads the reports of AddressSanitizer, LeakSanitizer and UndefinedBehaviorSanitizer."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MEMORY_ERROR, LEAK = "memory error", "leak"
EXCERPT_LINES = 14
_START = re.compile(
    r"(?m)^(?:==\d+==ERROR: AddressSanitizer: (?P<address>.*)"
    r"|(?P<leak>Direct leak of .*)"
    r"|\S+:\d+(?::\d+)?: runtime error: (?P<undefined>.*))"
)
_FRAME = re.compile(r"(?m)^ +#\d+ (?:0x\w+ )?in .* (\S+?):(\d+)(?::\d+)?$")
_NOISE = re.compile(r"==\d+==| at pc 0x.*|(?<=\d) 0x\w+(?= in )")
# The sanitizers need more memory and stack than the real build. The `scale` guard tries that build at its limits.
_NOT_THE_PROGRAMS = re.compile(r"^stack-overflow|out.of.memory|allocation.size|hard rss limit|failed to allocate")


@dataclass(frozen=True)
class SanitizerReport:
    kind: str
    """All memory errors are one kind, since which of them a stray pointer causes depends on the heap's layout."""
    headline: str
    frames: tuple[tuple[str, int], ...]
    """These are the file's name and the line of each frame of the first stack, innermost first."""
    excerpt: str

    @property
    def severity(self) -> int:
        return {MEMORY_ERROR: 2, LEAK: 0}.get(self.kind, 1)


def parse(log: str, checkout: Path) -> Iterator[SanitizerReport]:
    log = log.replace(f"{checkout.resolve()}/", "").replace(f"{checkout}/", "")
    starts = list(_START.finditer(log))
    ends = [start.start() for start in starts[1:]] + [len(log)]
    for start, end in zip(starts, ends, strict=False):
        if start["address"] and _NOT_THE_PROGRAMS.search(start["address"]):
            continue
        text = re.split(r"\n(?:SUMMARY|Shadow bytes|Indirect leak|={20})", log[start.start() : end])[0]
        lines = [_NOISE.sub("", line) for line in text.splitlines() if line.strip() and not _is_runtime_frame(line)]
        stack = "\n".join(line for line in text.split("\n\n")[0].splitlines() if not _is_runtime_frame(line))
        frames = tuple((posixpath.basename(file), int(line)) for file, line in _FRAME.findall(stack))
        kind, headline = _classified(start)
        if frames:
            headline += f" at {frames[0][0]}:{frames[0][1]}"
        yield SanitizerReport(kind, headline, frames, "\n".join(lines[:EXCERPT_LINES]))


def _is_runtime_frame(line: str) -> bool:
    return bool(re.match(r" +#\d+ .*(libsanitizer|compiler-rt|__interceptor_|__libc_start|\b_start\b)", line))


def _classified(start: re.Match[str]) -> tuple[str, str]:
    if start["address"]:
        return MEMORY_ERROR, "AddressSanitizer: " + re.split(r" on |: | \(", start["address"])[0]
    if start["leak"]:
        return LEAK, "LeakSanitizer: a " + start["leak"].partition(" in ")[0].lower()
    message = re.sub(r" ?0x[0-9a-f]+", "", start["undefined"])
    return _undefined_kind(message), f"UndefinedBehaviorSanitizer: {message}"


def _undefined_kind(message: str) -> str:
    """A rewrite may turn a load into a store, or change a type, and still have the baseline's own fault."""
    if "insufficient space" in message or "out of bounds" in message:
        return MEMORY_ERROR
    for word in ("misaligned", "null pointer", "shift", "cannot be represented", "not a valid value"):
        if word in message:
            return word
    return " ".join(re.findall(r"[a-z]+", message)[:2])
