"""What a proposer is told. Its size is bounded, and nothing of the held-out workloads is in it."""

from pathlib import Path

from referee.configs.units import decode
from referee.core.search.session import Session
from referee.core.state.records import Trial
from referee.core.state.series import Series
from referee.core.text import listed, one_line, plain

MAX_CHARACTERS = 32_000
"""The sections' own limits add up to less."""
REQUEST = """\
Make ONE small change, with one testable hypothesis, in the files of the current folder.
- Referee runs the checks, measures and decides. You may run tests and profilers; delete what they leave behind.
- Do not special-case the benchmark's inputs or keep results between runs: the winner is verified on fresh runs.
- Do not offer a discarded change again as it was. Repairing one that failed is welcome.
- End with your hypothesis in one line: write it to the file named by $REFEREE_HYPOTHESIS, or print it last.
- If you have no more ideas, change nothing and give DONE as the hypothesis."""


def write(session: Session) -> str:
    series = session.series
    assert series.baseline
    best = next((trial.summary for trial in reversed(series.keeps) if trial.summary), series.baseline.summary)
    discards = [trial for trial in series.trials if trial.decision == "discard"]
    failing = next((trial for trial in reversed(discards) if trial.output), None)
    sections = (
        ("Goal", _goal(series), 2000),
        ("Metric", _metric(session, best.median), 2000),
        ("Rules", _rules(series), 3000),
        ("Budget left", session.budget.left(), 200),
        ("Notes from the user", _notes(series), 4000),
        ("The best's latest metric output", _fenced(best.output), 3200),
        ("Kept", _latest(series.keeps, 2500), 2600),
        ("Discarded", _latest(discards, 5000), 5100),
        (f"Failing output of trial {failing and failing.number}", _fenced(failing.output if failing else ""), 3200),
        ("Your task", REQUEST, 1000),
    )
    parts = (f"## {title}\n{_cut(text, limit)}" for title, text, limit in sections if text.strip())
    return "\n\n".join([f"# Trial {len(series.trials) + 1}", *parts]) + "\n"


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 20]}\n(cut short)"


def _fenced(output: str) -> str:
    return f"````\n{output.replace('````', '```')}\n````" if output.strip() else ""


def _goal(series: Series) -> str:
    assert series.baseline
    return series.config.goal or f"Make {series.baseline.metric.name} {series.baseline.metric.better}."


def _metric(session: Session, best: float) -> str:
    series = session.series
    assert series.baseline
    metric = series.baseline.metric
    lines = [
        f"{metric.name}; {metric.better} is better. The baseline has {metric.show(series.baseline.summary.median)}, "
        f"the best {metric.show(best)}. Least gain that is kept: {metric.show_least_gain(series.method)}.",
        *([f"Target: {metric.show_target()}"] if metric.target else []),
        *(f"Command: {command}" for command in series.config.metric.workloads().values()),
    ]
    return "\n".join(lines)


def _rules(series: Series) -> str:
    config, scope = series.config, series.started.evaluator.scope
    held_out = " ".join(config.metric.workloads(held_out=True).values())
    tuning = " ".join([*config.metric.workloads().values(), *config.checks])
    named = [
        *config.scope.protect,
        *config.carry,
        *(each for each in scope.scripts if each not in held_out or each in tuning),
    ]
    protected = [path for path in named if not scope.hides(path) and path not in scope.hide]
    lines = [
        f"You may edit: {listed(scope.edit, 30) or 'any file that is not protected'}",
        f"Protected: {listed([*protected, 'test and linter settings', 'dependency manifests and lock files'], 30)}",
        *(f"Must exit 0: {check}" for check in config.checks),
        *(f"Constraint: {constraint.text}" for constraint in config.constraints),
        *(["The output must stay exactly the same, metric lines aside."] if config.same_output else []),
        *(["A change that removes code and loses nothing is kept too."] if config.ties == "simpler" else []),
    ]
    return "\n".join(f"- {line}" for line in lines)


def _notes(series: Series) -> str:
    """Read afresh for each trial, so that a running series can be steered."""
    if not series.config.notes or not Path(series.config.notes).is_file():
        return ""
    with Path(series.config.notes).open("rb") as file:
        return plain(decode(file.read(20_000)))


def _latest(trials: list[Trial], limit: int) -> str:
    lines: list[str] = []
    for trial in reversed(trials):
        line = (
            f"- Trial {trial.number}: {one_line(trial.hypothesis, 160)} [{trial.reason}: {one_line(trial.detail, 200)}]"
        )
        if (limit := limit - len(line) - 1) < 0:
            break
        lines.append(line)
    earlier = [f"- ({len(trials) - len(lines)} earlier ones are not shown)"] if len(lines) < len(trials) else []
    return "\n".join([*earlier, *reversed(lines)])
