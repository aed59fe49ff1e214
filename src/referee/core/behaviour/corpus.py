"""The calls that versions are compared on: those that the baseline can repeat, each with what it costs."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from pydantic import BaseModel

from referee.configs.behaviour import SameBehaviour
from referee.configs.errors import SetupError
from referee.core.behaviour import recording
from referee.core.behaviour.calls import Call
from referee.core.behaviour.injected.replay_server import UNBUILT
from referee.core.behaviour.recording import Interpreter
from referee.core.behaviour.replayer import Answer, Fields, Player, Version
from referee.core.workspace.shell import Place

UNSTABLE, UNTRIED = "differs between runs of the baseline", "did not fit in the time"
GROUP = 100
"""Calls that share a process."""
MOST_PROBES = 4
SURVEY_TIME = 20.0
LIMIT = {"call": 2.0, "command": 20.0}
LARGEST_INPUT = 4_000_000


class Corpus(BaseModel):
    python: Interpreter | None = None
    calls: list[Call]
    """Each with its `seconds`, and whether it `leaks`: changes what later calls give, as a global setting does."""
    fields: Fields = {}
    left_out: dict[str, int] = {}
    warnings: list[str] = []


def dumps(corpus: Corpus) -> str:
    """Not pydantic's own JSON, which has no NaN and no lone surrogates."""
    return json.dumps(corpus.model_dump())


def loads(text: str) -> Corpus:
    return Corpus(**json.loads(text))


def build(config: SameBehaviour, baseline: Version, editable: Iterable[str]) -> Corpus:
    with baseline() as place:
        if config.record:
            found = recording.record(place, config.record, editable)
            corpus = Corpus(python=found.interpreter, **found.model_dump(include={"calls", "left_out", "warnings"}))
        else:
            corpus = _files(place, config)
    return surveyed(corpus, baseline)


def _files(place: Place, config: SameBehaviour) -> Corpus:
    assert config.inputs
    files = [each for each in sorted((place.folder / config.inputs).rglob("*")) if each.is_file()]
    if not files:
        raise SetupError(
            f"same_behaviour.inputs: the baseline has no files in a folder {config.inputs}. "
            "Commit them, list the folder under `carry`, or make them in `setup`."
        )
    calls = []
    for file in (each for each in files if each.stat().st_size <= LARGEST_INPUT):
        data = file.read_bytes()
        try:
            content: object = data.decode()
        except UnicodeDecodeError:
            content = {"bytes": data.decode("latin-1")}
        step: Call = {"command": config.command, "args": [content], "kwargs": {}}
        calls.append({"name": file.relative_to(place.folder).as_posix(), "steps": [step]})
    return Corpus(calls=calls, left_out=+Counter({f"is over {LARGEST_INPUT // 10**6} MB": len(files) - len(calls)}))


def surveyed(corpus: Corpus, baseline: Version) -> Corpus:
    """Plays the calls on the baseline, and keeps those that give one answer twice."""
    player, left_out = Player(baseline, corpus.python), Counter(corpus.left_out)
    limit = LIMIT["call" if corpus.python else "command"]
    calls = grouped(call | {"limit": limit} for call in in_turns(corpus.calls))
    first = player.play(calls, 1, SURVEY_TIME, detail=not corpus.python)
    left_out[UNTRIED] += len(calls) - len(first)
    left_out.update(answer.problem for answer in first if answer.problem and answer.problem != UNBUILT)
    heard = [(call, [answer]) for call, answer in zip(calls, first, strict=False) if answer.problem in (None, UNBUILT)]
    _ask(player, heard[::-1], 2)
    if wavering := [call for call, answers in heard if not _settled(answers)]:
        probes = _probes(player, wavering) if corpus.python else []
        _ask(replace(player, probes=probes), [each for each in heard if probes or not _settled(each[1])], 3)
        _ask(player, [each for each in heard if not _settled(each[1])], 4)
    kept: list[Call] = []
    for call, answers in heard:
        if problem := answers[-1].problem if _settled(answers) else UNSTABLE:
            left_out[problem] += 1
        else:
            notes = {"seconds": min(each.seconds for each in answers), "leaks": any(each.leaks for each in answers)}
            kept.append({"name": call["name"], "steps": call["steps"], **notes})
    if not kept:
        reasons = recording.reasons(+left_out)
        raise SetupError(f"same_behaviour has nothing to compare: every input is left out ({reasons}).")
    warnings = corpus.warnings
    if not corpus.python:
        outcomes = [answer.outcome["fields"] for answer in first if not answer.problem]
        warnings = _require_telling(kept[0]["steps"][0]["command"], outcomes)
    return Corpus(python=corpus.python, calls=kept, fields=player.fields, left_out=+left_out, warnings=warnings)


def _ask(player: Player, heard: list[tuple[Call, list[Answer]]], seed: int) -> None:
    calls = grouped(call | {"leaks": answers[-1].leaks} for call, answers in heard)
    for (_, answers), answer in zip(heard, player.play(calls, seed), strict=True):
        answers.append(answer)


def _settled(answers: list[Answer]) -> bool:
    return answers[-1].digest in (each.digest for each in answers[:-1])


def _probes(player: Player, wavering: list[Call]) -> list[Call]:
    """Calls that are steady in a new process, and so wavered because of a call before them."""
    some = in_turns(wavering)[:30]
    answers = player.play(grouped([*some, *some, *some], 1), 1)
    alike = ((call, answers[number :: len(some)]) for number, call in enumerate(some))
    steady = [(call, own) for call, own in alike if len({each.digest for each in own}) == 1 and not own[0].problem]
    return [call for call, own in steady if own[0].seconds < 0.1][:MOST_PROBES]


def _require_telling(command: str, outcomes: list[dict[str, object]]) -> list[str]:
    if all(each["status"] and not each["printed"] for each in outcomes):
        status = f"{outcomes[0]['status']}{' (command not found)' * (outcomes[0]['status'] == 127)}"
        raise SetupError(f"same_behaviour: `{command}` prints nothing and fails on every input, with status {status}.")
    if len(outcomes) > 1 and all(each == outcomes[0] for each in outcomes):
        return [f"same_behaviour: `{command}` gives the same on every input. Does it read it, and print its result?"]
    return []


def in_turns(calls: Iterable[Call]) -> list[Call]:
    """One of each name, then another of each: if time runs out, every name has had its share."""
    by_name: dict[str, list[Call]] = {}
    for call in calls:
        by_name.setdefault(call["name"], []).append(call)
    return [call for turn in itertools.zip_longest(*by_name.values()) for call in turn if call]


def grouped(calls: Iterable[Call], size: int = GROUP) -> list[Call]:
    """A call that leaks is the last in its process."""
    found, group, members = [], 0, 0
    for call in calls:
        found.append(call | {"group": group})
        if (members := members + 1) == size or call.get("leaks"):
            group, members = group + 1, 0
    return found
