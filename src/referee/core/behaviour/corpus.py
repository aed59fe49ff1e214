"""The calls that versions are compared on: those that the baseline repeats, each with what it costs."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from referee.configs.behaviour import SameBehaviour
from referee.configs.errors import SetupError
from referee.core.behaviour import recording
from referee.core.behaviour.calls import Call, grouped, isolated, key, round_robin, without_notes
from referee.core.behaviour.command_replayer import CommandReplayer
from referee.core.behaviour.injected import outcome_fingerprint
from referee.core.behaviour.injected.call_runner import EXHAUSTS, TOO_SLOW, UNBUILT
from referee.core.behaviour.python_replayer import Fields, PythonReplayer
from referee.core.behaviour.recording import Interpreter, Recording
from referee.core.behaviour.replayer import CallOutcome, Replayer, Version
from referee.core.model.text import counted
from referee.core.system import progress
from referee.core.workspace import confinement
from referee.core.workspace.shell import Place

UNSTABLE, UNTRIED = "differs between runs of the baseline", "did not fit in the time"
NOT_AS_RECORDED = "does not turn out as it did when recorded"
MOST_SENTINELS, ORDINARY_CALLS, QUICK_CALL = 4, 12, 0.1
SURVEY_TIME = 12.0
CALL_LIMIT, COMMAND_LIMIT = 2.0, 20.0
LARGEST_INPUT = 4_000_000
PREFIX_OF_ENDLESS = 5000
_Survey = list[tuple[Call, list[CallOutcome]]]


class Corpus(BaseModel):
    python: Interpreter | None = None
    """This is None where the calls are a command's inputs."""
    calls: list[Call]
    """Each has its `seconds`, whether it `raises`, and whether it `leaks`: changes what later calls give."""
    fields: Fields = {}
    parameters: dict[str, list[dict[str, Any]]] = {}
    """These are the parameters of each name that is called."""
    unconfined: list[str] = []
    """These are the keys of the inputs on which the command works only unconfined. They are never varied."""
    left_out: dict[str, int] = {}
    warnings: list[str] = []

    @property
    def limit(self) -> float:
        """The baseline may take this many seconds for one call."""
        return CALL_LIMIT if self.python else COMMAND_LIMIT

    @property
    def variable_calls(self) -> list[Call]:
        unconfined = set(self.unconfined)
        return [call for call in self.calls if not unconfined or key(call) not in unconfined]

    def to_json(self) -> str:
        """Pydantic's own JSON has no NaN and no lone surrogates."""
        return json.dumps(self.model_dump())


def build(config: SameBehaviour, baseline: Version, editable: Iterable[str]) -> Corpus:
    if not config.record:
        return _from_files(config, baseline)
    with baseline.place() as place:
        recorded = recording.record(place, config.record, editable)
    return from_recording(recorded, baseline)


def from_recording(recorded: Recording, baseline: Version) -> Corpus:
    left_out = Counter(recorded.left_out)
    with PythonReplayer(baseline, recorded.interpreter, {}, seed=1) as replayer:
        calls = [call | {"limit": CALL_LIMIT} for call in round_robin(recorded.calls)]
        progress.step(f"replaying {counted(len(calls), 'recorded call')}")
        survey = _first_outcomes(replayer, calls, left_out)
        progress.step("replaying them again, to see which repeat")
        _repeat(replayer, survey[::-1])
        if _unsettled(survey):
            replayer.sentinels = _sentinels(replayer, survey)
            _repeat(replayer, survey if replayer.sentinels else _unsettled(survey))
            replayer.sentinels = []
            _repeat(replayer, _unsettled(survey))
        kept = _stable_calls(survey, left_out, replayer.imports().failures)
        return Corpus(
            python=recorded.interpreter,
            calls=kept,
            fields=replayer.fields,
            parameters=_parameters(replayer, kept),
            left_out=+left_out,
            warnings=[*recorded.warnings, *filter(None, [confinement.warning()])],
        )


def _from_files(config: SameBehaviour, baseline: Version) -> Corpus:
    """The user's own inputs run once as the user wrote the command. That shows whether confinement changes it."""
    left_out: Counter[str] = Counter()
    with CommandReplayer(baseline, seed=1) as replayer:
        calls = _read_inputs(replayer.place, config, left_out)
        progress.step(f"running the baseline on {counted(len(calls), 'input')}")
        replayer.unconfined = set(map(key, calls))
        survey = _first_outcomes(replayer, calls, left_out)
        replayer.unconfined = ()
        _repeat(replayer, survey)
        replayer.unconfined = {key(call) for call, _ in _unsettled(survey)}
        _repeat(replayer, _unsettled(survey))
    kept = _stable_calls(survey, left_out, {})
    unconfined = [key(call) for call in kept if key(call) in replayer.unconfined]
    warnings = _command_warnings(config, [outcomes[0].description["fields"] for _, outcomes in survey], len(unconfined))
    return Corpus(calls=kept, unconfined=unconfined, left_out=+left_out, warnings=warnings)


def _read_inputs(place: Place, config: SameBehaviour, left_out: Counter[str]) -> list[Call]:
    assert config.inputs
    files = [file for file in sorted((place.folder / config.inputs).rglob("*")) if file.is_file()]
    if not files:
        raise SetupError(
            f"same_behaviour.inputs: the baseline has no files in a folder {config.inputs}. "
            "Commit them, list the folder under `carry`, or make them in `setup`."
        )
    calls = []
    for file in files:
        if file.stat().st_size > LARGEST_INPUT:
            left_out[f"is over {LARGEST_INPUT // 10**6} MB"] += 1
            continue
        data = file.read_bytes()
        try:
            content: object = data.decode()
        except UnicodeDecodeError:
            content = {"bytes": data.decode("latin-1")}
        step: Call = {"command": config.command, "args": [content], "kwargs": {}}
        calls.append({"name": file.relative_to(place.folder).as_posix(), "steps": [step], "limit": COMMAND_LIMIT})
    return calls


def _first_outcomes(replayer: Replayer, calls: list[Call], left_out: Counter[str]) -> _Survey:
    """Keeps the calls that have a result. One that cannot be made may only be the victim of a call before it."""
    tried = _tried_in_time(replayer, calls)
    left_out[UNTRIED] += len(calls) - len(tried)
    survey = []
    for call, outcome in tried:
        if outcome.problem in (TOO_SLOW, EXHAUSTS) and outcome_fingerprint.ITERATOR in call.get("recorded", ()):
            call = call | {"most_yielded": PREFIX_OF_ENDLESS}
            outcome = replayer.replay(isolated([call]))[0]
        if outcome.problem in (None, UNBUILT):
            survey.append((call, [outcome]))
        else:
            left_out[outcome.problem] += 1
    return survey


def _tried_in_time(replayer: Replayer, calls: list[Call]) -> list[tuple[Call, CallOutcome]]:
    """The time lost to calls that never end is given back once, for the calls of other names."""

    def attempt(chosen: list[Call], seconds: float) -> list[tuple[Call, CallOutcome]]:
        outcomes = replayer.replay(grouped(chosen), seconds, detail=isinstance(replayer, CommandReplayer))
        return list(zip(chosen, outcomes, strict=False))

    tried = attempt(calls, SURVEY_TIME)
    endless = [(call, outcome) for call, outcome in tried if outcome.problem in (TOO_SLOW, EXHAUSTS)]
    names = {call["name"] for call, _ in endless}
    others = [call for call in calls[len(tried) :] if call["name"] not in names]
    if endless and others:
        tried += attempt(others, min(sum(outcome.seconds for _, outcome in endless), SURVEY_TIME))
    return tried


def _repeat(replayer: Replayer, survey: _Survey) -> None:
    """Adds an outcome from a new process, with another hash seed, to each call."""
    replayer.restart(replayer.seed + 1)
    calls = grouped(call | {"leaks": outcomes[-1].leaks} for call, outcomes in survey)
    for (_, outcomes), outcome in zip(survey, replayer.replay(calls), strict=True):
        outcomes.append(outcome)


def _is_settled(outcomes: list[CallOutcome]) -> bool:
    return outcomes[-1].digest in (outcome.digest for outcome in outcomes[:-1])


def _unsettled(survey: _Survey) -> _Survey:
    return [(call, outcomes) for call, outcomes in survey if not _is_settled(outcomes)]


def _sentinels(replayer: PythonReplayer, survey: _Survey) -> list[Call]:
    """Finds unsettled calls that are steady in a process of their own, and so were changed by a call before them.

    They are made after every other call, so beyond the cheapest they must fit in a call's share of the time.
    """
    quick = [call for call, outcomes in survey if _is_settled(outcomes) and outcomes[-1].seconds < QUICK_CALL]
    ordinary = list({call["name"]: call for call in quick}.values())[:ORDINARY_CALLS]
    chosen: list[Call] = []
    seconds_left = SURVEY_TIME / len(survey)
    for seconds, call in _steady_alone(replayer, round_robin(call for call, _ in _unsettled(survey))[:30]):
        if len(chosen) == MOST_SENTINELS or (chosen and seconds > seconds_left):
            break
        if _are_mostly_unchanged(replayer, [*chosen, call], ordinary):
            chosen.append(call)
            seconds_left -= seconds
    return chosen


def _steady_alone(replayer: Replayer, calls: list[Call]) -> list[tuple[float, Call]]:
    """Gives each with its seconds, cheapest first. The restart matters, since forks share their addresses."""
    firsts = replayer.replay(isolated(calls))
    replayer.restart(replayer.seed + 1)
    later = replayer.replay(isolated([*calls, *calls]))
    steady = []
    for number, (call, first) in enumerate(zip(calls, firsts, strict=False)):
        others = later[number :: len(calls)]
        if not first.problem and first.seconds < QUICK_CALL and all(other.digest == first.digest for other in others):
            steady.append((min(other.seconds for other in others), call))
    return sorted(steady, key=lambda entry: entry[0])


def _are_mostly_unchanged(replayer: PythonReplayer, sentinels: list[Call], ordinary: list[Call]) -> bool:
    """Sentinels that most calls change, or that change themselves by filling a cache, point at no setting."""
    replayer.sentinels = sentinels
    outcomes = replayer.replay(grouped([*sentinels, *ordinary]))
    replayer.sentinels = []
    return sum(outcome.leaks for outcome in outcomes) <= 0.75 * len(outcomes)


def _stable_calls(survey: _Survey, left_out: Counter[str], import_failures: dict[str, str]) -> list[Call]:
    kept = []
    for call, outcomes in survey:
        if not _is_settled(outcomes):
            left_out[UNSTABLE] += 1
        elif outcomes[-1].problem:
            left_out[outcomes[-1].problem] += 1
        elif "recorded" in call and outcomes[-1].fingerprint not in call["recorded"]:
            left_out[NOT_AS_RECORDED] += 1
        else:
            notes = {
                "seconds": min(outcome.seconds for outcome in outcomes),
                "leaks": any(outcome.leaks for outcome in outcomes),
                "raises": bool(outcomes[-1].raises),
            }
            kept.append(without_notes(call) | notes)
    if not kept:
        cause = "".join(f" Importing {name} fails: {why}" for name, why in list(import_failures.items())[:1])
        reasons = recording.reasons(+left_out)
        raise SetupError(f"same_behaviour has nothing to compare: every input is left out ({reasons}).{cause}")
    return kept


def _parameters(replayer: Replayer, calls: list[Call]) -> dict[str, list[dict[str, Any]]]:
    cheapest = {call["name"]: call for call in sorted(calls, key=lambda call: -call["seconds"])}
    probe = {"probe": {"name": "signatures:parameters"}, "limit": CALL_LIMIT}
    outcomes = replayer.replay(grouped(call | probe for call in cheapest.values()))
    return {name: outcome.data for name, outcome in zip(cheapest, outcomes, strict=False) if outcome.data}


def _command_warnings(config: SameBehaviour, outcomes: list[dict[str, Any]], unconfined: int) -> list[str]:
    """Refuses a command whose output could show no difference, and warns of one that is unlikely to."""
    command, warnings = config.command, []
    if all(outcome["status"] and not outcome["printed"] for outcome in outcomes):
        status = "127 (command not found)" if outcomes[0]["status"] == 127 else outcomes[0]["status"]
        raise SetupError(f"same_behaviour: `{command}` prints nothing and fails on every input, with status {status}.")
    if len(outcomes) > 1 and all(outcome == outcomes[0] for outcome in outcomes):
        warnings.append(f"same_behaviour: `{command}` gives the same on every input. Does it print its result?")
    if unconfined:
        warnings.append(
            f"same_behaviour: on {counted(unconfined, 'input')}, `{command}` needs the network, a secret, or to write "
            "outside the checkout and $TMPDIR. Those inputs are compared as they are, and never varied."
        )
    return [*warnings, *filter(None, [confinement.warning()])]
