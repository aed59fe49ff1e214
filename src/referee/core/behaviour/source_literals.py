"""The literals of source code in any language, as material for inputs."""

import random
import re
import warnings
from collections import Counter
from contextlib import suppress

from rstr.xeger import Xeger

_STRING_LITERAL = re.compile(r"""(["'])((?:[^"'\\\n]|\\.){1,120})\1""")
_NUMBER_LITERAL = re.compile(r"(?<![\w.])\d[\d_]{0,17}(?![\w])")
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r", "\\\\": "\\"}
SAMPLES_PER_PATTERN, MOST_PATTERNS = 12, 20


def string_literals(source: str) -> list[str]:
    """Finds the quoted texts of source code in any language, and the pieces of those that are patterns."""
    literals = []
    for _, text in _STRING_LITERAL.findall(source):
        literals.append(re.sub(r"\\[ntr\\]", lambda escape: _ESCAPES[escape[0]], text))
        if re.search(r"[\\|(\[]", text):
            literals += re.findall(r"\w+|[^\w\s\\]", re.sub(r"\\[a-zA-Z]", "", text))
    return list(dict.fromkeys(literals))


def one_sided_literals(changed_text: str) -> list[str]:
    """Finds the literals, and the marks within them, that a change's added and removed lines do not share."""
    counts: Counter[str] = Counter()
    for line in changed_text.splitlines():
        for literal in _STRING_LITERAL.findall(line):
            pieces = [*string_literals(f"{literal[0]}{literal[1]}{literal[0]}"), *re.findall(r"[^\w\s\\]", literal[1])]
            for piece in pieces:
                counts[piece] += 1 if line.startswith("+") else -1
    return [piece for piece, count in counts.items() if count and len(piece) <= 40]


def number_literals(source: str) -> list[int]:
    return list(dict.fromkeys(int(digits.replace("_", "")) for digits in _NUMBER_LITERAL.findall(source)))


def pattern_samples(source: str, chance: random.Random) -> list[str]:
    """Makes texts that match those of the literals which look like regular expressions."""
    patterns = [text for _, text in _STRING_LITERAL.findall(source) if re.search(r"[\\|\[]|[\w)][?*+]", text)]
    bounded = [pattern for pattern in dict.fromkeys(patterns) if not re.search(r"\{\d*,?\d{3}", pattern)]
    generator, samples = Xeger(chance, star_plus_limit=3), []
    for pattern in bounded[:MOST_PATTERNS]:
        with warnings.catch_warnings(action="ignore"), suppress(re.error, LookupError, TypeError, ValueError):
            samples += [generator.xeger(pattern) for _ in range(SAMPLES_PER_PATTERN)]
    return [sample for sample in dict.fromkeys(samples) if 0 < len(sample) <= 200]
