"""Small search problems and one blind mutator, so that searches can be compared with no language model.

A program is a list of digits from 0 to 3. Every landscape starts at a score of 1, and higher is better.
"""

import ast
import itertools
import os
import random
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

Point = tuple[int, ...]
FILE = "program.py"


@dataclass(frozen=True)
class Landscape:
    start: Point
    true_score: Callable[[Point], float]
    noise: float = 0.0
    """The standard deviation that is added to every evaluation."""

    def measure(self, point: Point, rng: random.Random) -> float:
        return self.true_score(point) + rng.gauss(0, self.noise)

    @property
    def peak(self) -> float:
        return max(map(self.true_score, itertools.product(range(4), repeat=len(self.start))))


def _deceptive(point: Point) -> float:
    return (1.0, 0.9, 1.5, 1.6)[point[0]] + 0.01 * point[1]


def _slope(point: Point) -> float:
    weights = (0.08, 0.08, 0.04, 0, -0.04, -0.08)
    return 1 + sum(weight * (digit - 1) for weight, digit in zip(weights, point, strict=True))


def _noisy_deceptive(point: Point) -> float:
    return (1.0, 0.88, 1.35, 1.5)[point[0]] + 0.03 * point[1] - 0.03 * point[2]


@cache
def _interaction(place: int, digit: int, next_digit: int) -> float:
    return random.Random(f"rugged {place} {digit} {next_digit}").uniform(0, 0.25)


def _rugged(point: Point) -> float:
    """What a digit is worth depends on its neighbour, as in Kauffman's NK model, so there are many local peaks."""
    pairs = enumerate(itertools.pairwise((*point, point[0])))
    return 1 + sum(_interaction(place, *pair) - _interaction(place, 1, 1) for place, pair in pairs)


LANDSCAPES = {
    "deceptive": Landscape((0, 0), _deceptive),
    "noisy": Landscape((1,) * 6, _slope, noise=0.05),
    "rugged": Landscape((1,) * 4, _rugged),
    "noisy-deceptive": Landscape((0, 0, 0), _noisy_deceptive, noise=0.05),
}


def mutate(point: Point, seed: int, proposal: int) -> Point:
    """Move one digit by one step. The choice depends only on the seed and the proposal's number."""
    rng = random.Random(f"{seed}/{proposal}")
    place, step = rng.randrange(len(point)), rng.choice([-1, 1])
    if not 0 <= point[place] + step <= 3:
        step = -step
    return (*point[:place], point[place] + step, *point[place + 1 :])


def line(point: Point) -> str:
    return f"X = {list(point)}"


def program(point: Point) -> str:
    return f"# EVOLVE-BLOCK-START\n{line(point)}\n# EVOLVE-BLOCK-END\n"


def read(text: str) -> Point:
    """Return the last program in the text."""
    return tuple(ast.literal_eval(re.findall(r"^X = (\[.*\])", text, re.MULTILINE)[-1]))


if __name__ == "__main__":
    # `score LANDSCAPE` is Referee's metric, and `mutate SEED` its proposer.
    action, argument = sys.argv[1:]
    current = read(Path(FILE).read_text())
    if action == "score":
        print(f"METRIC score={LANDSCAPES[argument].measure(current, random.Random())}")
    else:
        moved = mutate(current, int(argument), int(os.environ["REFEREE_TRIAL"]))
        Path(FILE).write_text(program(moved))
        print(line(moved))
