"""Parts of a series that stand alone: one trial, and a pull request's description."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from referee.configs.errors import SetupError
from referee.core.ledger.series import Series
from referee.core.model.text import counted, one_line
from referee.core.report import guarding, markdown, wording
from referee.core.system.git import Repository

MOST_CHANGES, MOST_WORDS = 6, 18
_LOCAL_PATH = re.compile(r"(?<![\w.:/])~?(?:/[\w.@+-]+)+/(?=[\w.@+-])")


def trial(series: Series, number: int) -> dict[str, Any]:
    """Its JSON, with its ref, output and diff."""
    found = next((each for each in series.trials if each.number == number), None)
    if not found:
        raise SetupError(f"Series {series.id} has {counted(len(series.trials), 'trial')}, and no trial {number}.")
    file, diff = series.directory / f"output/trial-{number}.txt", ""
    with suppress(SetupError):  # the repository, or the commit, may be gone
        repository = Repository.open(Path(series.started.repository))
        diff = repository.diff(found.reference, found.commit) if found.commit else ""
    name = f"combination-{series.combinations.index(found) + 1}" if found.combines else f"trial-{number}"
    fields: dict[str, Any] = next(each for each in series.to_json()["trials"] if each["number"] == number)
    return fields | {
        "ref": f"refs/referee/{series.id}/{name}" if found.commit else None,
        "output": file.read_text(errors="replace") if file.exists() else found.output,
        "diff": diff,
    }


def pull_request(series: Series) -> str:
    verified = series.verification
    if series.status != "improved" or not (verified and verified.tuning and series.baseline):
        raise SetupError(f"Series {series.id} has no confirmed gain to describe. {wording.headline(series)}.")
    metric = series.baseline.metric
    changes = [part for keep in series.keeps if not series.dropped(keep) for part in series.parts(keep)]
    listed = [_text(each.hypothesis, MOST_WORDS) for each in changes[:MOST_CHANGES]]
    listed += [f"and {len(changes) - MOST_CHANGES} more"] * (len(changes) > MOST_CHANGES)
    claims = (("Tuning workload", verified.tuning), ("Held-out workload", verified.held_out))
    evidence = [f"{label}: {wording.evidence(found, metric)}." for label, found in claims if found]
    evidence += [wording.NO_HELD_OUT] * (not verified.held_out)
    evidence += [f"Behaviour is guarded by {guarding.guards(series) or 'nothing'}."]
    evidence += [*guarding.found(verified.behaviour), *guarding.slipped(series)]
    sections = (
        _text(f"{wording.headline(series)}.", 30),
        "### Changes\n" + "\n".join(f"- {each}" for each in listed),
        "### Verified on fresh runs\n" + "\n".join(f"- {_text(each, 18)}" for each in evidence[:6]),
        f"Referee series `{series.id}`, {counted(len(series.trials), 'trial')}.",
    )
    return "\n\n".join(sections)


def _text(text: str, most: int) -> str:
    said = _LOCAL_PATH.sub("", one_line(text, 1000)).split()
    return markdown.escaped(" ".join(said[:most]) + "…" * (len(said) > most))
