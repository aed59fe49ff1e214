"""Seeded variations of one value. It keeps its type: nobody expects a change to keep what a wrong type does."""

import itertools
import math
import random
import re
from collections.abc import Callable
from typing import Any

from referee.core.behaviour.changed_code import Change
from referee.core.behaviour.source_literals import number_literals, one_sided_literals, pattern_samples, string_literals

EDGES = (
    *("\n", "\r\n", "\r", "\n\n", "\t", " ", "  ", "\x00", "\x0b", "\x0c", "\x1c", "\x7f"),
    *("\x85", "\xa0", "\u2003", "\u2028", "\u3000", "\u200b", "\ufeff"),
    *("\u0663", "\uff11", "\xb2", "\xe9", "e\u0301", "\xdf", "\u0130", "\u01c5", "\u03a3", "\u4e2d", "\U0001f600"),
    *"\"'\\/-+_.,;:#%&*=<>()[]{}0aZ",
)
_SPACES = [edge for edge in EDGES if edge.isspace()]
"""Which of these count as white space is the commonest thing for a rewrite to change."""
WHOLE_TEXT_EDITS: tuple[Callable[[str], str], ...] = (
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
TOKEN = re.compile(r"\d+|[^\W\d]+|\s+|.", re.DOTALL)
TOKEN_LENGTHS = (3, 8, 17, 33, 70, 130, 400, 1100, 5000)
"""Each is just past a size that buffers often have."""
_SMALL = (0, 1, -1, 2, 3, 9, 10, 11, 99, 100, 255, 256, 999, 1000, 1024)
_LIMITS = (2**31 - 1, -(2**31), 2**32, 2**53 + 1, 2**63 - 1, -(2**63), 2**64)
_FLOATS = (0.0, -0.0, 0.5, 1.0, -1.0, 1.5, 2.5, 0.1, 1e-9, 1e16, 5e-324, 1.7e308, math.inf, -math.inf, math.nan)
_NUMBER_SPELLINGS = ("{}.0", "{}.5", "{}e2", "{}E-2", "-{}", "+{}", "0{}", "{}.", ".{}", "0x{}", "{0}_{0}", "{}e999")
_OFFSETS = (1e3, 1e6, 1.7e9)
"""Numbers that are large and close together, as timestamps are, show cancellation."""


class ValueVariation:
    """The literals of the changed lines are likely edges. Those of the code around them are likely keywords."""

    def __init__(self, chance: random.Random, change: Change) -> None:
        self.random = chance
        sources = change.text, change.nearby, change.surroundings
        self.matching = pattern_samples(change.text, chance)
        """These texts match a regular expression of the changed lines."""
        one_sided = one_sided_literals(change.text)
        pools = (one_sided, one_sided, self.matching, self.matching, *map(string_literals, sources))
        self._words = [words for words in pools if words] or [[*EDGES]]
        self._marks = [word for word in string_literals(change.nearby) if len(word) <= 2]
        self._numbers = [numbers for numbers in map(number_literals, sources) if numbers]

    def word(self) -> str:
        """Gives a literal, or a few of the short ones near the change in a row, as a scanner would look for them."""
        if self._marks and self.random.random() < 0.2:
            return "".join(self.random.choices([*self._marks, "a"], k=self.random.randint(2, 5)))
        return self.random.choice(self.random.choice(self._words))

    def varied(self, value: Any, peer: Any) -> Any:
        """`peer` is a value of the same type from another input. It gives pieces to splice in."""
        if isinstance(value, bool):
            return not value
        if peer != value and self.random.random() < 0.15:
            return peer
        if isinstance(value, str):
            for _ in range(self.random.choice((1, 1, 1, 2, 3))):
                value = self._text(value, peer)
            return value
        if not isinstance(value, list):
            return self._integer(value) if isinstance(value, int) else self._float(value)
        if value and all(type(item) is float for item in value) and self.random.random() < 0.3:
            offset = self.random.choice(_OFFSETS)
            return [item + offset for item in value]
        return self._items(value, peer)

    def _text(self, text: str, peer: str) -> str:
        pick = self.random.choice
        edits: list[Callable[[str, str], str]] = [self._with_edge, self._with_edge, self._with_edge]
        edits += [self._with_literal, self._with_literal, self._with_word_padded]
        edits += [self._cut, self._with_token_edited, self._spliced]
        edits += [self._spliced, self._with_tokens_moved, self._with_number_changed, self._edited_whole]
        if "\n" in text.rstrip():
            edits += [self._with_lines_moved] * 4
        return pick(edits)(text, peer)

    def _position(self, text: str) -> int:
        anywhere = [self.random.randint(0, len(text)) for _ in range(3)]
        boundaries = [token.start() for token in itertools.islice(TOKEN.finditer(text), 500)] or [0]
        return self.random.choice((0, len(text), *anywhere, *self.random.choices(boundaries, k=2)))

    def _with_edge(self, text: str, _: str) -> str:
        at = self._position(text)
        return (
            text[:at]
            + self.random.choice(_SPACES if self.random.random() < 0.3 else EDGES)
            + text[at + self.random.choice((0, 0, 1)) :]
        )

    def _with_word_padded(self, text: str, peer: str) -> str:
        """Puts odd white space around a word, where code that strips or splits will meet it."""
        words = list(itertools.islice(re.finditer(r"\w+", text), 500))
        if not words:
            return self._with_edge(text, peer)
        word, space = self.random.choice(words), self.random.choice(_SPACES)
        before, after = self.random.choice(((space, ""), ("", space), (space, space)))
        return text[: word.start()] + before + word[0] + after + text[word.end() :]

    def _with_literal(self, text: str, _: str) -> str:
        at = self._position(text)
        return self.random.choice((text[:at] + self.word() + text[at:], text[:at] + self.word() + text[at + 1 :]))

    def _cut(self, text: str, _: str) -> str:
        at = self._position(text)
        return self.random.choice((text[:at], text[at:], text[:at] + text[at + 1 :]))

    def _edited_whole(self, text: str, _: str) -> str:
        return self.word() if self.random.random() < 0.1 else self.random.choice(WHOLE_TEXT_EDITS)(text)

    def _with_token_edited(self, text: str, _: str) -> str:
        """Stretches a token, or puts a literal or another of the text's own tokens of its kind in its place."""
        tokens = TOKEN.findall(text)
        if not tokens:
            return self.word()
        index = self.random.randrange(len(tokens))
        token, length = tokens[index], self.random.choice(TOKEN_LENGTHS)
        alike = [other for other in tokens[:200] if other.isalpha() == token.isalpha()] or tokens
        stretched = (token * length)[:length]
        tokens[index] = self.random.choice((stretched, self.word(), self.word(), self.random.choice(alike)))
        return "".join(tokens)

    def _with_number_changed(self, text: str, peer: str) -> str:
        numbers = list(re.finditer(r"[0-9]{1,18}", text))
        if not numbers:
            return self._with_token_edited(text, peer)
        number, length = self.random.choice(numbers), self.random.choice(TOKEN_LENGTHS)
        changed = str(self._integer(int(number[0])))
        respelled = self.random.choice(_NUMBER_SPELLINGS).format(number[0])
        new = self.random.choice((changed, changed, respelled, number[0][:-1], (number[0] * length)[:length]))
        return text[: number.start()] + new + text[number.end() :]

    def _spliced(self, text: str, peer: str) -> str:
        """Puts the peer, or a run of its tokens, between two tokens of the text or in the place of some."""
        tokens, piece = TOKEN.findall(text), TOKEN.findall(peer)
        if self.random.random() < 0.6:
            first = self.random.randint(0, len(piece))
            piece = piece[first : first + self.random.choice((1, 2, 3, 5, 8, 20))]
        start = self.random.randint(0, len(tokens))
        return "".join(tokens[:start] + piece + tokens[start + self.random.choice((0, 0, 1, 1, 3)) :])

    def _with_tokens_moved(self, text: str, peer: str) -> str:
        return "".join(self._items(TOKEN.findall(text), TOKEN.findall(peer)))

    def _with_lines_moved(self, text: str, peer: str) -> str:
        lines, others = (part.removesuffix("\n").split("\n") for part in (text, peer))
        return "".join(f"{line}\n" for line in self._items(lines, others))

    def _items(self, items: list[Any], peer: list[Any]) -> list[Any]:
        if not items:
            return peer[:1]
        at, start = self.random.randrange(len(items)), self.random.randrange(len(items))
        before, item, after = items[:at], items[at], items[at + 1 :]
        length = self.random.choice((1, 2, 3))
        own, foreign = items[start : start + length], peer[self.random.randrange(len(peer) + 1) :]
        return self.random.choice(
            (
                [],
                [item],
                before,
                before + after,
                items[::-1],
                items + items,
                items + peer,
                [*before, item, item, *after],
                [*before, items[start], *after],
                [*before, *own, item, *after],
                [*before, *items[at + length :], *items[at : at + length]],
                before + foreign,
                [*before, *foreign[:1], *after],
                [*before, *foreign[:length], item, *after],
            )
        )

    def _integer(self, number: int) -> int:
        """A limit is rare, since it makes many calls run until they are stopped."""
        pick = self.random.choice
        if self.random.random() < 0.04:
            return pick(_LIMITS)
        literal = pick(pick(self._numbers or [list(_SMALL)]))
        round_number = pick((10 ** self.random.randint(1, 6), 10 ** len(str(abs(number))), 2 ** number.bit_length()))
        near = pick((number, literal, round_number)) + pick((-1, 0, 1))
        return pick((near, near, -number, number * 2, number // 2, pick(_SMALL), self.random.randint(0, abs(number))))

    def _float(self, number: float) -> float:
        pick, whole = self.random.choice, self._integer(int(number) if abs(number) < 1e18 else 0)
        scaled = number * self.random.uniform(0, 2)
        nearby = (math.nextafter(number, 0), float(whole), whole + 0.5, whole - 0.001)
        return pick((pick(_FLOATS), -number, scaled, *nearby))
