"""What is seen of a value, and when two values differ."""

import array
import hashlib
import itertools
import math
import re
import threading
import xml.etree.ElementTree as ET
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from referee.core.behaviour import difference
from referee.core.behaviour.difference import Tolerance
from referee.core.behaviour.injected.value_description import Describer

EXACT = Tolerance()


def describer(tolerance=EXACT):
    return Describer({"fields": {}, "is_baseline": True, "has_tolerance": bool(tolerance)}, ())


def where(old, new, tolerance=EXACT):
    old, new = (describer(tolerance).describe(value) for value in (old, new))
    first = difference.first(old, new, tolerance.beside(old))
    return first and first.where


@dataclass
class Point:
    x: int


class Tensor:
    def __init__(self, *values):
        self._values = values

    def __array__(self, dtype=None, copy=None):
        return np.array(self._values)


def with_last(array_, value):
    array_.flat[-1] = value
    return array_


DIFFERENT = {
    "a long generator": lambda last: itertools.chain(range(35_000), [last]),
    "many objects": lambda last: [*map(Point, range(12_000)), Point(last)],
    "a large dict": lambda last: dict.fromkeys(range(12_000)) | {-1: last},
    "a large array": lambda last: with_last(np.zeros((700, 700)), last),
    "a frame": lambda last: pd.DataFrame({"a": [math.nan, last]}),
    "the array protocol": lambda last: Tensor(0, last),
    "the buffer protocol": lambda last: array.array("i", [0, last]),
    "the pickle protocol": lambda last: ET.fromstring(f"<a><b>{last}</b></a>"),
    "an image": lambda last: Image.new("RGB", (4, 4), (last, 0, 0)),
    "a match": lambda last: re.match(r"(\d)" * last, "12"),
    "a hash": lambda last: hashlib.sha1(bytes(last)),
}


@pytest.mark.parametrize("make", DIFFERENT.values(), ids=DIFFERENT)
def test_a_value_is_seen_whole(make):
    seeing = describer()
    seeing.describe(make(1))
    assert (where(make(1), make(1)), where(make(1), make(2)) is None, seeing.incomplete) == (None, False, False)


@pytest.mark.parametrize(
    "value", [threading.Lock(), [lambda: 0], itertools.count()], ids=["lock", "function", "endless"]
)
def test_what_cannot_be_seen_is_marked(value):
    seeing = describer()
    seeing.most_yielded = 100
    seeing.describe(value)
    assert seeing.incomplete


@pytest.mark.parametrize(
    ("old", "new", "tolerance", "place"),
    [
        ([1.0, 0.1 + 0.2 - 0.3], [1.0, 0.0], Tolerance(1e-6), None),
        ([1.0, 0.1 + 0.2 - 0.3], [1.0, 0.0], EXACT, "[1]"),
        ([1e6, 0.001], [1e6, 0.002], Tolerance(1e-6), "[1]"),
        ([1.7e9, 2 / 3], [1.7e9, 0.0], Tolerance(1e-9), "[1]"),
        ([1e-13], [0.0], Tolerance(absolute=1e-12), None),
        ([1e-11], [0.0], Tolerance(absolute=1e-12), "[0]"),
        ("total 1.0000001", "total 1.0", Tolerance(1e-6), None),
        ([0.5] * 25_000, [0.5 + 1e-12] * 25_000, Tolerance(1e-9), None),
        (np.ones(25_000), with_last(np.ones(25_000), 1.1), Tolerance(1e-9), ".values (float 24,999)"),
        (np.full(25_000, math.inf), np.full(25_000, 1.0), Tolerance(1e-9), ".values (float 0)"),
    ],
    ids=range(10),
)
def test_floats_differ_only_beyond_the_tolerance(old, new, tolerance, place):
    assert where(old, new, tolerance) == place


PLAIN = st.recursive(
    st.none() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=200, database=None, deadline=None)
@given(PLAIN, PLAIN)
def test_plain_values_differ_exactly_when_they_are_unequal(old, new):
    assert (where(old, new) is None) == (old == new)
