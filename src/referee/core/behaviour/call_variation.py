"""Seeded variations of whole calls: of their values, their optional arguments and their sequence of steps."""

import base64
import itertools
import pickle
import random
import re
from collections.abc import Iterator
from typing import Any

from referee.core.behaviour.calls import BINARY, Call, ValuePath, replaced, values
from referee.core.behaviour.changed_code import Change
from referee.core.behaviour.corpus import Corpus
from referee.core.behaviour.sequence_variation import SequenceEditor, Step, steps_used_by
from referee.core.behaviour.source_literals import string_literals
from referee.core.behaviour.value_variation import WHOLE_TEXT_EDITS, ValueVariation

MOST_VALUES = 300
MOST_DOUBLED = 6
LARGEST_PEER = 20_000
_BY_TYPE = {
    "bool": True,
    "int": 1,
    "float": 1.0,
    "str": "a",
    "bytes": {"bytes": "a"},
    "list": [1, 2],
    "tuple": {"tuple": [1, 2]},
    "slice": {"pickle": base64.b64encode(pickle.dumps(slice(1), 2)).decode(), "text": "slice(1)"},
}


def _step_name(step: Step) -> str:
    if "command" in step:
        return "command"
    return str(step.get("call") or f"{step.get('of')}.{step.get('method') or step.get('get')}")


def _slot(call: Call, path: ValuePath, value: Any) -> tuple[object, ...]:
    """Values in the same slot are the same argument of the same function, or at the same depth within it."""
    inner = [step for step in path[4:] if isinstance(step, str)]
    return _step_name(call["steps"][path[1]]), *path[2:4], len(path), *inner, type(value)


def _one_sided_type_tests(changed_text: str) -> list[Any]:
    """Gives a value of each builtin type that the change newly tests for with `isinstance`, or no longer does."""
    tested: dict[str, set[str]] = {"+": set(), "-": set()}
    for sign, types in re.findall(r"(?m)^([-+]).*isinstance\([^,]+,([^:]+)", changed_text):
        tested[sign].update(re.findall(r"\w+", types))
    return [value for name, value in _BY_TYPE.items() if name in tested["+"] ^ tested["-"]]


def _encodable(path: ValuePath, value: Any) -> Any:
    """Among bytes, a character beyond Latin-1 goes as its UTF-8."""
    if path[-1] not in BINARY:
        return value
    return re.sub(r"[^\x00-\xff]", lambda match: match[0].encode(errors="replace").decode("latin-1"), value)


class CallVariation:
    def __init__(self, corpus: Corpus, change: Change, chance: random.Random) -> None:
        self.random, self.parameters = chance, corpus.parameters
        self.values = ValueVariation(chance, change)
        self.sequences = SequenceEditor(corpus.variable_calls, chance)
        self._changed_literals = string_literals(change.text)[:MOST_DOUBLED]
        self._changed_words = set(re.findall(r"\w+", change.text))
        self._tested_types = _one_sided_type_tests(change.text)
        self._peers: dict[tuple[object, ...], list[Any]] = {}
        self._by_parameter: dict[str, list[Any]] = {}
        self._keywords: dict[str, dict[str, None]] = {}
        for call in corpus.variable_calls:
            self.learn(call)

    def learn(self, call: Call) -> None:
        """Takes the values of the call's last step as material for other calls."""
        last = call["steps"][-1]
        own = call | {"steps": [last]}
        for path, value in itertools.islice(values(own), MOST_VALUES):
            if not isinstance(value, str | list) or (len(value) <= LARGEST_PEER and not steps_used_by(value)):
                self._peers.setdefault(_slot(own, path, value), []).append(value)
        named = dict(last["kwargs"])
        for parameter in self.parameters.get(_step_name(last), ()):
            if parameter["position"] is not None and parameter["position"] < len(last["args"]):
                named[parameter["name"]] = last["args"][parameter["position"]]
        for name, value in named.items():
            if not steps_used_by(value):
                self._by_parameter.setdefault(name, []).append(value)
        self._keywords.setdefault(_step_name(last), {}).update(dict.fromkeys(last["kwargs"]))

    def likeliest(self, calls: list[Call]) -> Iterator[Call]:
        """Yields the variations that most often differ. They come first, so that a slow command meets them too."""
        texts = [
            (call, path, value)
            for call in self.random.sample(calls, min(len(calls), 100))
            for path, value in itertools.islice(values(call), MOST_VALUES)
            if isinstance(value, str)
        ]
        if not texts:
            return
        for literal in self._changed_literals:  # code that handles only the first of two is a common slip
            holding = [place for place in texts if literal in place[2]]
            for call, path, text in self.random.sample(holding, min(len(holding), 1)):
                yield replaced(call, path, text.replace(literal, literal * 2))
        for edit in (*WHOLE_TEXT_EDITS, *WHOLE_TEXT_EDITS):
            call, path, text = self.random.choice(texts)
            yield replaced(call, path, _encodable(path, edit(text)))
        for sample in self.random.sample(self.values.matching, min(len(self.values.matching), len(texts) // 2)):
            call, path, _ = self.random.choice(texts)
            yield replaced(call, path, _encodable(path, sample))
        for pattern in (r"[0-9]+", r"[^\W\d]+"):
            with_token = [place for place in texts if re.search(pattern, place[2])]
            for call, path, text in self.random.sample(with_token, min(len(with_token), 2)):
                yield replaced(call, path, re.sub(pattern, lambda token: (token[0] * 400)[:400], text, count=20))

    def varied(self, call: Call) -> Call:
        draw = self.random.random()
        if draw < 0.45 and self.sequences.applies_to(call):
            steps = len(call["steps"])
            call = self.sequences.edited(call)
            if self.random.random() < 0.7:
                call = self._with_own_words(call, steps)
            return call if self.random.random() < 0.7 else self._with_values_varied(call)
        if draw > 0.93:
            return self._with_other_type(call)
        if draw > 0.75:
            call = self._with_option(call)
            if self.random.random() < 0.6:
                return call
        call = self._with_values_varied(call)
        if "gives" in call["steps"][-1] and self.random.random() < 0.5:
            return self.sequences.observed(call)
        return call

    def _with_values_varied(self, call: Call) -> Call:
        places = list(itertools.islice(values(call), MOST_VALUES))
        chosen = self.random.sample(places, min(len(places), self.random.choice((1, 1, 2))))
        varied = call
        for path, value in sorted(chosen, key=lambda place: -len(place[0])):  # a list comes after what it holds
            peer = self.random.choice(self._peers.get(_slot(call, path, value)) or [value])
            varied = replaced(varied, path, _encodable(path, self.values.varied(value, peer)))
        return varied

    def _with_other_type(self, call: Call) -> Call:
        """Uses a type that the code is known to take: one that the change tests for, or a float for an integer."""
        number, last = len(call["steps"]) - 1, call["steps"][-1]
        annotations = {
            parameter["position"]: parameter["annotation"] for parameter in self.parameters.get(_step_name(last), ())
        }
        options = []
        for position, value in enumerate(last["args"]):
            path = ("steps", number, "args", position)
            if not isinstance(value, dict):
                options += [(path, other) for other in self._tested_types]
            takes_floats = "float" in annotations.get(position, "") or _slot(call, path, 0.0) in self._peers
            if type(value) is int and abs(value) < 2**53 and takes_floats:
                options.append((path, float(value)))
        return replaced(call, *self.random.choice(options)) if options else self._with_values_varied(call)

    def _with_own_words(self, call: Call, first_new_step: int) -> Call:
        """Gives new steps keys that the call's own inputs have, since another call's keys would not be found."""
        texts = [(path, value) for path, value in itertools.islice(values(call), MOST_VALUES) if isinstance(value, str)]
        earlier = " ".join(text[:2000] for path, text in texts if int(path[1]) < first_new_step)
        words = re.findall(r"[^\W\d][\w-]*", earlier)
        for path, text in texts:
            is_key = int(path[1]) >= first_new_step and len(path) == 4 and re.fullmatch(r"[\w.-]{1,30}", text)
            if words and is_key and self.random.random() < 0.8:
                call = replaced(call, path, self.random.choice(words))
        return call

    def _with_option(self, call: Call) -> Call:
        """Passes an optional argument that a step leaves out. One that the change mentions is likelier."""
        options = []
        for number, step in enumerate(call["steps"]):
            name = _step_name(step)
            offered = {keyword: {"position": None} for keyword in self._keywords.get(name, ())}
            offered |= {parameter["name"]: parameter for parameter in self.parameters.get(name, ())}
            for keyword, parameter in offered.items():
                is_given = parameter["position"] is not None and parameter["position"] < len(step["args"])
                if not is_given and keyword not in step["kwargs"]:
                    options.append((number, keyword, parameter))
        if not options:
            return call
        weights = [5 if keyword in self._changed_words else 1 for _, keyword, _ in options]
        number, keyword, parameter = self.random.choices(options, weights)[0]
        value = self._option_value(keyword, parameter)
        return call if value is None else replaced(call, ("steps", number, "kwargs", keyword), value)

    def _option_value(self, keyword: str, parameter: dict[str, Any]) -> Any:
        known, default = self._by_parameter.get(keyword), parameter.get("default")
        if known and (default is None or self.random.random() < 0.6):
            return self.random.choice(known)
        if default is None:
            kinds = re.findall(r"(?<![\[\w])(?:Optional\[)?(bool|int|float|str)\b", parameter.get("annotation", ""))
            default = _BY_TYPE[kinds[0]] if kinds else None
        if isinstance(default, str) and self.random.random() < 0.5:
            return self.values.word()
        return None if default is None else self.values.varied(default, default)
