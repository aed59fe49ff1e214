"""Seeded variations of calls. A value keeps its type: nobody expects a change to keep what a wrong type does."""

import itertools
import math
import random
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from referee.core.behaviour.calls import BINARY, Call, Path, replaced, values

RUN = 6
"""Variations of one call that follow each other, which is what shows a cache with too coarse a key."""
MOST_VALUES = 300
EDGES = (
    *("\n", "\r\n", "\r", "\n\n", "\t", " ", "  ", "\x00", "\x0b", "\x0c", "\x1c", "\x7f"),
    *("\x85", "\xa0", "\u2003", "\u2028", "\u3000", "\u200b", "\ufeff"),
    *("\u0663", "\uff11", "\xb2", "\xe9", "e\u0301", "\xdf", "\u0130", "\u01c5", "\u03a3", "\u4e2d", "\U0001f600"),
    *"\"'\\/-+_.,;:#%&*=<>()[]{}0aZ",
)
_WHOLE: tuple[Callable[[str], str], ...] = (
    lambda text: text + "\n",
    lambda text: text.rstrip("\r\n"),
    lambda text: "",
    lambda text: text.replace("\n", "\r\n") if "\n" in text else text + "\r\n",
    lambda text: text.replace(" ", "\xa0", 1),
    lambda text: " " + text,
    lambda text: text + " ",
    lambda text: text + text,
    str.upper,
    str.lower,
    str.swapcase,
)
_SMALL = (0, 1, -1, 2, 3, 9, 10, 11, 99, 100, 255, 256, 999, 1000, 1024)
_LIMITS = (2**31 - 1, -(2**31), 2**32, 2**53 + 1, 2**63 - 1, -(2**63), 2**64)
_FLOATS = (0.0, -0.0, 0.5, 1.0, -1.0, 1.5, 2.5, 0.1, 1e-9, 1e16, 5e-324, 1.7e308, math.inf, -math.inf, math.nan)
_WORD = re.compile(r"\d+|[^\W\d]+|\s+|.", re.DOTALL)
_LITERAL = re.compile(r"""(["'])([^"'\\\n]{1,20})\1|\b(\d{1,18})\b""")


class Variations:
    """`source` is the changed code: its literals are likely edges."""

    def __init__(self, calls: Sequence[Call], seed: int, source: str = "") -> None:
        self.random = random.Random(seed)
        found = ((call, list(itertools.islice(values(call), MOST_VALUES))) for call in calls)
        self.bases = [(call, places) for call, places in found if places]
        literals = _LITERAL.findall(source)
        self.words = [text or digits for _, text, digits in literals] or EDGES
        self.numbers = [int(digits) for *_, digits in literals if digits] or _SMALL
        self.peers: dict[tuple[str, Path, type], list[Any]] = {}
        for call, places in self.bases:
            for path, value in places:
                self.peers.setdefault((call["name"], path, type(value)), []).append(value)

    def __iter__(self) -> Iterator[Call]:
        """Without end, if anything can be varied. Cheap calls come up more often, and so do those of a rare name."""
        if not self.bases:
            return
        yield from self._likeliest()
        counts = Counter(call["name"] for call, _ in self.bases)
        odds = [counts[call["name"]] ** -0.5 / max(call.get("seconds", 0), 0.001) for call, _ in self.bases]
        summed = list(itertools.accumulate(odds))
        while True:
            call, places = self.random.choices(self.bases, cum_weights=summed)[0]
            for _ in range(RUN):
                varied = call
                chosen = self.random.sample(places, min(len(places), self.random.choice((1, 1, 2))))
                for path, value in sorted(chosen, key=lambda place: -len(place[0])):  # a list after what it holds
                    varied = replaced(varied, path, self._varied(call["name"], path, value))
                yield varied

    def _likeliest(self) -> Iterator[Call]:
        """These come first, so that a slow command meets them too."""
        texts = [(call, *place) for call, places in self.bases for place in places if isinstance(place[1], str)]
        for edit in _WHOLE * 2 if texts else ():
            call, path, text = self.random.choice(texts)
            if edit(text) != text:
                yield replaced(call, path, _fitted(path, edit(text)))

    def _varied(self, name: str, path: Path, value: Any) -> Any:
        peer = self.random.choice(self.peers[name, path, type(value)])
        if isinstance(value, bool):
            return not value
        if peer != value and self.random.random() < 0.15:
            return peer
        if isinstance(value, str):
            for _ in range(self.random.choice((1, 1, 1, 2, 3))):
                value = self._text(value, peer)
            return _fitted(path, value)
        if isinstance(value, list):
            return self._items(value, peer)
        return self._integer(value) if isinstance(value, int) else self._float(value)

    def _text(self, text: str, peer: str) -> str:
        pick, kind = self.random.choice, self.random.randrange(10)
        at = pick((0, len(text), *(self.random.randint(0, len(text)) for _ in range(3))))
        if kind < 4:
            return text[:at] + pick(self.words if kind == 0 else EDGES) + text[at + pick((0, 0, 1)) :]
        if kind == 4:
            return pick(_WHOLE)(text)
        if kind == 5:
            return pick((text[:at], text[at:], text[:at] + text[at + 1 :]))
        if kind == 6 and (numbers := list(re.finditer(r"[0-9]{1,18}", text))):
            number = pick(numbers)
            return f"{text[: number.start()]}{self._integer(int(number[0]))}{text[number.end() :]}"
        if kind == 7 and "\n" in text:
            return "".join(self._items(text.splitlines(True), peer.splitlines(True)))
        return "".join(self._items(_WORD.findall(text), _WORD.findall(peer)))

    def _items(self, items: list[Any], peer: list[Any]) -> list[Any]:
        if not items:
            return peer[:1]
        at, other = self.random.randrange(len(items)), self.random.choice(items)
        before, item, after = items[:at], items[at], items[at + 1 :]
        foreign = peer[self.random.randrange(len(peer) + 1) :]
        return self.random.choice(
            (
                [],
                [item],
                before,
                before + after,
                items[::-1],
                items + items,
                [*before, item, item, *after],
                [*before, other, *after],
                [*before, *after, item],
                before + foreign,
                [*before, *foreign[:1], *after],
            )
        )

    def _integer(self, number: int) -> int:
        """A limit is rare, since it makes many calls run until they are stopped."""
        pick = self.random.choice
        if self.random.random() < 0.04:
            return pick(_LIMITS)
        near = pick((number, pick(self.numbers), 10 ** self.random.randint(1, 6))) + pick((-1, 0, 1))
        return pick((near, near, -number, number * 2, number // 2, pick(_SMALL), self.random.randint(0, abs(number))))

    def _float(self, number: float) -> float:
        pick, whole = self.random.choice, self._integer(int(number) if abs(number) < 1e18 else 0)
        scaled = number * self.random.uniform(0, 2)
        return pick((pick(_FLOATS), -number, scaled, math.nextafter(number, 0), float(whole), whole + 0.5))


def _fitted(path: Path, text: str) -> str:
    """Among bytes, a character beyond Latin-1 goes as its UTF-8."""
    if path[-1] not in BINARY:
        return text
    return re.sub(r"[^\x00-\xff]", lambda found: found[0].encode(errors="replace").decode("latin-1"), text)
