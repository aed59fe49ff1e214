"""What a proposer is told. Its size is bounded, and nothing of the held-out workloads is in it."""

import re
from pathlib import Path

from referee.configs.units import decode
from referee.core import methods
from referee.core.ledger.records import Drop, DropReason, Trial
from referee.core.ledger.series import Series
from referee.core.model.text import listed, one_line, plain
from referee.core.proposers.held_out import HeldOut
from referee.core.system import progress
from referee.core.system.git import Repository

MAX_CHARACTERS = 44_000
"""The sections' own limits add up to less."""
MAX_NOTES = 4000
Recalled = list[tuple[Trial, Drop | None]]
"""Trials of earlier series, each with why verification dropped it, if it did."""
_DROPPED = {
    DropReason.REQUESTED: "the user left it out",
    DropReason.DEPENDENT: "it needs a change that was dropped",
    DropReason.NO_GAIN: "its gain did not hold on other runs",
    DropReason.EVALUATOR_CHANGED: "it changed the benchmark or the checks",
    DropReason.OUTPUT_CHANGED: "it changed behaviour",
    DropReason.SIDE_EFFECT: "it had a side effect",
    DropReason.CHECK_FAILED: "it failed a check",
    DropReason.CRASH: "it crashed",
    DropReason.CONSTRAINT: "it broke a constraint",
    DropReason.OTHER_FAILURE: "it failed on other runs",
}
_FENCE, _TASK = "````", "## Your task"
_REQUEST = """\
Test ONE hypothesis that can clear the least gain, by editing the files of the current folder. The change may be as
large as that takes.
- Referee runs the checks, measures and decides. Nobody is there to answer questions.
- Do not special-case the benchmark's inputs or keep results between runs: the winner is verified on fresh runs.
- Do not offer a discarded change again as it was. Repairing one that failed is welcome.
- If you have no more ideas, change nothing and give DONE as the hypothesis.
- End with one line: "Hypothesis: " and what you changed, and why it should help."""
_MAY_RUN = "\n- You may run tests and profilers. Delete what they leave behind, and do not run Referee itself."
_MAY_RUN += '\n- Run "$REFEREE_TRY" to have your edits checked and briefly measured. It spends no trial.'
_MAY_RUN += "\n- The folder $REFEREE_TRIALS has earlier trials' diffs, each under its verdict, to build on."
_MAY_WRITE = "\n- The hypothesis may go into the file named by $REFEREE_HYPOTHESIS instead."


def write(series: Series, repository: Repository, left: str, recalled: Recalled, number: int, again: str = "") -> str:
    proposer, held_out = series.config.proposer, HeldOut(series.started.evaluator, repository)
    discards = [trial for trial in series.trials if trial.decision == "discard"]
    failing = next((trial for trial in reversed(discards) if trial.output), None)
    waiting = [f"- {one_line(each.hypothesis, 160)}" for each in series.waiting.values()]
    sections = (
        ("Goal", _goal(series), 2000),
        ("Metric", _metric(series), 2000),
        ("Rules", _rules(series, held_out), 3000),
        ("Budget left", left, 200),
        ("Notes from the user", _notes(series), MAX_NOTES),
        ("The best's latest metric output", fenced(series.best_summary.output), 3100),
        (
            "Tried in earlier series, perhaps on other code",
            _latest([f"- {verdict_on(*each)}" for each in recalled], 2000),
            2100,
        ),
        ("Kept", _latest([_judged(series, trial) for trial in series.keeps[-50:]], 2500, len(series.keeps)), 2600),
        ("Discarded", _latest([_judged(series, trial) for trial in discards[-100:]], 5000, len(discards)), 5100),
        ("Being judged now, from other proposers", _latest(waiting, 1000), 1100),
        ("Try this again: it clashed with a change that was kept meanwhile", again, 3000),
        (f"Failing output of trial {failing and failing.number}", fenced(failing.output if failing else ""), 3100),
    )
    parts = [_section(title, text, limit, held_out) for title, text, limit in sections if text.strip()]
    task = _REQUEST + _MAY_RUN * (not proposer.model) + _MAY_WRITE * bool(proposer.command)
    return "\n\n".join([f"# Trial {number}", *parts, f"{_TASK}\n{task}"]) + "\n"


def with_profile(brief: str, profile: str, held_out: HeldOut) -> str:
    return with_section(brief, "Profile of the best", fenced(profile), held_out)


def with_spots(brief: str, spots: list[str], own: int, proposers: int, held_out: HeldOut) -> str:
    """Each of the proposers that work at once starts from another place."""
    text = f"{proposers} proposers work at once, and changes to the same lines clash."
    if len(spots) > 1:
        others = dict.fromkeys(spots[each % len(spots)] for each in range(proposers))
        del others[spot := spots[own % len(spots)]]
        text += f" Start from {spot}. The others start from: {listed(list(others), 10)}."
    return with_section(brief, "Your part", text, held_out)


def with_diffs(brief: str, diffs: dict[str, str], held_out: HeldOut) -> str:
    """For a proposer that can read only its copy."""
    latest = "\n".join(text[:1000] for text in list(diffs.values())[-3:])
    return with_section(brief, "The latest diffs", fenced(latest), held_out)


def with_section(brief: str, title: str, text: str, held_out: HeldOut) -> str:
    before, _, task = brief.rpartition(_TASK)
    return f"{before}{_section(title, text, 3100, held_out)}\n\n{_TASK}{task}" if text else brief


def _section(title: str, text: str, limit: int, held_out: HeldOut) -> str:
    return f"## {title}\n{_cut(held_out.masked(plain(text[: limit * 4])), limit)}"


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit - 20]}\n(cut short)" + (f"\n{_FENCE}" if text.startswith(_FENCE) else "")


def fenced(output: str) -> str:
    return f"{_FENCE}\n{re.sub('`{4,}', '```', output)}\n{_FENCE}" if output.strip() else ""


def _goal(series: Series) -> str:
    assert series.baseline
    return series.config.goal or f"Make {series.baseline.metric.name} {series.baseline.metric.better}."


def _metric(series: Series) -> str:
    assert series.baseline
    metric, clock = series.baseline.metric, methods.named(series.baseline.method).value_name(series.baseline.metric)
    lines = [
        f"{metric.name}; {metric.better} is better{f', judged by {clock}' * (clock != metric.name)}. "
        f"The baseline has {metric.show(series.start.median)}, the best {metric.show(series.best_summary.median)}. "
        f"Least gain that is kept: {metric.show_least_gain()}.",
        *([f"Target: {metric.show_target()}"] if metric.target else []),
        *(f"Command: {command}" for command in series.config.metric.workloads().values()),
    ]
    return "\n".join(lines)


def _rules(series: Series, held_out: HeldOut) -> str:
    config, scope = series.config, series.started.evaluator.scope
    named = dict.fromkeys((*config.scope.protect, *config.carry, *scope.scripts))
    protected = [path for path in named if not held_out.owns(path)]
    lines = [
        f"You may edit: {listed(scope.edit, 30) or 'any file that is not protected'}",
        f"Protected: {listed([*protected, 'test and linter settings', 'dependency manifests and lock files'], 30)}",
        *(f"Must exit 0: {check}" for check in config.checks),
        *(f"Constraint: {constraint.text}" for constraint in config.constraints),
        *(["The output must stay exactly the same, metric lines aside."] if config.same_output else []),
        *(["Behaviour must stay the same, on edge inputs too: it is compared."] if config.same_behaviour else []),
        *(["A change that removes code and loses nothing is kept too."] if config.ties == "simpler" else []),
    ]
    return "\n".join(f"- {line}" for line in lines)


def _notes(series: Series) -> str:
    """Read afresh for each trial, so that a running series can be steered."""
    if not series.config.notes or not Path(series.config.notes).is_file():
        return ""
    try:
        with Path(series.config.notes).open("rb") as file:
            text = decode(file.read(20_000))
    except OSError as error:
        progress.note(f"Cannot read the notes {series.config.notes}: {error.strerror}.")
        return ""
    if len(text) > MAX_NOTES:
        progress.note(f"The proposer gets only the first {MAX_NOTES:,} characters of {series.config.notes}.")
    return text


def _judged(series: Series, trial: Trial) -> str:
    moved = sorted((row for row in trial.rows if row.ratio), key=lambda row: -abs((row.ratio or 1) - 1))[:3]
    found = one_line(trial.detail, 200) + "".join(f"; {one_line(row.name, 60)} ×{row.ratio:.2f}" for row in moved)
    found += f"; {_why_dropped(dropped)}" if (dropped := series.lineage.drops.get(trial.number)) else ""
    found += "; it will be tried with other small gains" * (trial.near_miss and trial.decision == "discard")
    return f"- Trial {trial.number}: {one_line(trial.hypothesis, 160)} [{trial.reason}: {found}]"


def verdict_on(trial: Trial, dropped: Drop | None) -> str:
    verdict = _why_dropped(dropped) if dropped else f"{trial.decision}: {trial.reason}"
    return f"{one_line(trial.hypothesis, 160)} [{verdict}]"


def _why_dropped(drop: Drop) -> str:
    """Gives only the kind of reason, since the detail has figures and output of the held-out workloads."""
    return f"kept, then dropped by verification: {_DROPPED[drop.reason]}"


def _latest(every: list[str], limit: int, count: int = 0) -> str:
    lines: list[str] = []
    for line in reversed(every):
        if (limit := limit - len(line) - 1) < 0:
            break
        lines.append(line)
    hidden = (count or len(every)) - len(lines)
    return "\n".join([*[f"- ({hidden} earlier ones are not shown)"] * bool(hidden), *reversed(lines)])
