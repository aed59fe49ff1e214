"""Parts of a series that stand alone: one trial, and a pull request's description."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from referee.configs.errors import SetupError
from referee.core.ledger.series import Series
from referee.core.model.text import counted, one_line
from referee.core.report import guard_summary, markdown, merge_advice, wording
from referee.core.system.git import Repository

MAX_BULLETS = 6
MAX_WORDS_PER_BULLET = 18
MAX_WORDS_PER_WARNING = 60
_LOCAL_FOLDER = re.compile(r"(?<![\w.:/])~?(?:/[\w.@+-]+)+/(?=[\w.@+-])")


def trial_json(series: Series, number: int) -> dict[str, Any]:
    """Return one trial's JSON, with its ref, its full output and its diff added."""
    trial = next((trial for trial in series.trials if trial.number == number), None)
    if not trial:
        raise SetupError(f"Series {series.id} has {counted(len(series.trials), 'trial')}, and no trial {number}.")
    diff = ""
    if trial.commit:
        with suppress(SetupError):  # The repository or the commit may be gone.
            diff = Repository.open(Path(series.started.repository)).diff(trial.reference, trial.commit)
    ref_name = f"combination-{series.combinations.index(trial) + 1}" if trial.combines else f"trial-{number}"
    output_file = series.directory / f"output/trial-{number}.txt"
    fields: dict[str, Any] = next(entry for entry in series.to_json()["trials"] if entry["number"] == number)
    return fields | {
        "ref": f"refs/referee/{series.id}/{ref_name}" if trial.commit else None,
        "output": output_file.read_text(errors="replace") if output_file.exists() else trial.output,
        "diff": diff,
    }


def pull_request(series: Series) -> str:
    """Describe a confirmed gain briefly, in Markdown."""
    verification = series.verification
    if series.status != "improved" or not (verification and verification.tuning and series.baseline):
        raise SetupError(f"Series {series.id} has no confirmed gain to describe. {wording.headline(series)}.")
    metric = series.baseline.metric

    delivered = series.result_keeps
    hypotheses = [part.hypothesis for keep in delivered for part in series.parts(keep)]
    changes = hypotheses[:MAX_BULLETS]
    if len(hypotheses) > MAX_BULLETS:
        changes.append(f"and {len(hypotheses) - MAX_BULLETS} more")

    evidence = [f"Tuning workload: {wording.evidence(verification.tuning, metric)}."]
    if verification.held_out:
        evidence.append(f"Held-out workload: {wording.evidence(verification.held_out, metric)}.")
    else:
        evidence.append(wording.NO_HELD_OUT)
    evidence.append(f"Behaviour is guarded by {guard_summary.means(series) or 'nothing'}.")
    if not verification.guards:
        evidence += guard_summary.compared_inputs(verification.behaviour)
    evidence += guard_summary.unexecuted_lines(verification.behaviour)
    evidence += guard_summary.gaps_in_checks(series)

    reasons = [_shortened(reason, MAX_WORDS_PER_WARNING) for reason in merge_advice.reasons_for_care(series)]
    guards = guard_summary.guard_lines(verification.guards)
    sections = (
        _shortened(f"{wording.headline(series)}.", max_words=30),
        f"Should I merge this? **{merge_advice.WITH_CARE}.** {' '.join(reasons)}" if reasons else "",
        f"### Changes\n{_bullets(changes)}",
        f"### Verified on fresh runs\n{_bullets(evidence[:MAX_BULLETS])}",
        f"### Guards\n{_bullets(guards, MAX_WORDS_PER_WARNING)}" if guards else "",
        f"Referee series `{series.id}`, {counted(len(series.trials), 'trial')}.",
    )
    return "\n\n".join(filter(None, sections))


def _bullets(items: list[str], max_words: int = MAX_WORDS_PER_BULLET) -> str:
    return "\n".join(f"- {_shortened(item, max_words)}" for item in items)


def _shortened(text: str, max_words: int) -> str:
    """Make text fit for a pull request: short, escaped, and without the folders of this machine."""
    words = _LOCAL_FOLDER.sub("", one_line(text, 1000)).split()
    shortened = " ".join(words[:max_words])
    if len(words) > max_words:
        shortened += "…"
    return markdown.escaped(shortened)
