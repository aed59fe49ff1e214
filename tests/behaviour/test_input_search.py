"""The search finds inputs that no recorded call has, and hands them on to later candidates."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guarded import compare
from referee.core.behaviour import source_literals
from referee.core.behaviour.injected import stretching
from referee.core.behaviour.sequence_variation import SequenceEditor, steps_used_by

LIBRARY = """\
import re

def plural(word):
    return word + ("es" if re.search("(tomat|potat)o$", word) else "s")

def join(words, reverse=False):
    return " ".join(words[::-1] if reverse else words)

def route(path):
    if path.startswith("/"):
        if "?" in path:
            if path.endswith("#"):
                return "all three"
    return "other"

class Stack:
    def __init__(self):
        self._items = []

    def push(self, item):
        self._items.append(item)

    def clear(self):
        self._items = []

    def size(self):
        return len(self._items)
"""
CALLS = """\
import lib
lib.plural("cat"), lib.join(["a", "b"]), lib.route("home")
stack = lib.Stack(); stack.push(1); stack.size()
lib.Stack().clear()
"""
CHANGES = {
    "a match of a pattern": ("tomat|potat", "tomat"),
    "an optional argument": ("words[::-1] if", "words if"),
    "nested branches": ('"all three"', "None"),
    "a sequence of calls": (
        "    def clear(self):\n        self._items = []",
        "    def clear(self):\n        self._items.reverse()",
    ),
}


@pytest.mark.parametrize(("old", "new"), CHANGES.values(), ids=CHANGES)
def test_the_search_finds_a_difference_that_the_recorded_calls_miss(repo, old, new):
    assert compare(repo, LIBRARY, LIBRARY.replace(old, new), CALLS, variations=None)["reason"] == "output_changed"


def test_samples_match_their_pattern_and_what_is_no_pattern_is_passed_over():
    samples = source_literals.pattern_samples(r'"[a-c]+\d?", "[unclosed", "a{99999999}|b", "plain"', random.Random(0))
    assert len(samples) > 3 and all(re.fullmatch(r"[a-c]+\d?", sample) for sample in samples)


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(st.text('ab1 ,\n[](){}<>/="', max_size=20), st.sampled_from(list(stretching.TEXT_STRETCHES)))
def test_a_stretched_text_grows_with_the_factor(text, how):
    small, large = (stretching.stretched(text, how, factor) for factor in (2, 20))
    assert small is large is None or len(large) > len(small)


def test_an_edited_sequence_uses_only_results_of_earlier_steps():
    def step(name, *uses, **notes):
        return {"method": name, "args": [{"result": number, "path": []} for number in uses], "kwargs": {}, **notes}

    new = step("new", gives="T")
    calls = [
        {"name": "read", "steps": [new, step("read", 0, of="T")]},
        {"name": "merge", "steps": [new, new, step("merge", 1, 0, of="T", gives="T")]},
    ]
    editor, call, lengths = SequenceEditor(calls, random.Random(0)), calls[0], set()
    for _ in range(300):
        call = editor.edited(call)
        lengths.add(len(call["steps"]))
        assert all(used < number for number, made in enumerate(call["steps"]) for used in steps_used_by(made))
    assert len(lengths) > 5
