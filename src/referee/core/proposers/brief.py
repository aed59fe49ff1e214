"""The brief: the Markdown prompt that a proposer gets. Its size is bounded, and it reveals no held-out workload."""

import re
from collections.abc import Sequence
from pathlib import Path

from referee.configs.units import decode
from referee.core import methods
from referee.core.evaluator import markers
from referee.core.guards import runner
from referee.core.ledger.records import Drop, DropReason, Trial
from referee.core.ledger.series import Series
from referee.core.model.behaviour import GuardResult
from referee.core.model.text import listed, one_line, plain
from referee.core.proposers.held_out import HeldOut
from referee.core.report import wording
from referee.core.system import progress
from referee.core.system.git import Repository

MAX_CHARACTERS = 64_000
"""The sections' own limits add up to less."""
MAX_GOAL = 2000
MAX_NOTES = 4000
MAX_FINDINGS = 3
MAX_FINDING_CHARACTERS = 3500
EarlierTrials = list[tuple[Trial, Drop | None]]
"""Each trial of an earlier series comes with the reason why verification dropped it, if it did."""
_DROP_REASONS = {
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
_FENCE = "````"
_TASK_HEADING = "## Your task"
_TASK = """\
Test ONE hypothesis that can clear the least gain, by editing the files of the current folder. The change may be as
large as that takes.
- Referee runs the checks, measures and decides. Nobody is there to answer questions.
- Do not special-case the benchmark's inputs or keep results between runs: the winner is verified on fresh runs.
- Do not offer a discarded change again as it was. Repairing one that failed is welcome.
- If you have no more ideas, change nothing and give DONE as the hypothesis.
- End with one line: "Hypothesis: " and what you changed, and why it should help."""
_TASK_FOR_SHELL_USERS = """
- You may run tests and profilers. Delete what they leave behind, and do not run Referee itself.
- Run "$REFEREE_TRY" to have your edits checked and briefly measured. It spends no trial.
- The folder $REFEREE_TRIALS has earlier trials' diffs, each under its verdict, to build on."""
_TASK_FOR_COMMANDS = "\n- The hypothesis may go into the file named by $REFEREE_HYPOTHESIS instead."


def write(
    series: Series,
    repository: Repository,
    budget_left: str,
    earlier_trials: EarlierTrials,
    number: int,
    retry: str = "",
    on_parent: Sequence[tuple[str, str, int]] = (),
) -> str:
    """Write the brief for a trial. `retry` describes a conflicting change that the proposer should make again."""
    held_out = HeldOut(series.started.evaluator, repository)
    discards = [trial for trial in series.trials if trial.decision == "discard"]
    earlier = [f"- {describe_trial(trial, drop)}" for trial, drop in earlier_trials]
    kept = [_trial_bullet(series, trial) for trial in series.keeps[-50:]]
    discarded = [_trial_bullet(series, trial) for trial in discards[-100:]]
    waiting = [f"- {one_line(proposal.hypothesis, 160)}" for proposal in series.waiting.values()]
    # Each section has a title, a text, and a limit in characters.
    sections = [
        ("Goal", goal(series), MAX_GOAL),
        ("Metric", _metric(series), 2000),
        *on_parent,
        ("Rules", _rules(series, held_out), 3000),
        ("Guards", _guards(series), 1500),
        ("Budget left", budget_left, 200),
        ("Notes from the user", _notes(series), MAX_NOTES),
        ("The best's latest metric output", fenced(series.best_summary.output), 3100),
        ("Tried in earlier series, perhaps on other code", _latest_that_fit(earlier, 2000), 2100),
        ("Kept", _latest_that_fit(kept, 2500, total=len(series.keeps)), 2600),
        ("Discarded", _latest_that_fit(discarded, 5000, total=len(discards)), 5100),
        ("Being judged now, from other proposers", _latest_that_fit(waiting, 1000), 1100),
        ("Try this again: it clashed with a change that was kept meanwhile", retry, 3000),
    ]
    sections += [(title, text, MAX_FINDING_CHARACTERS) for title, text in _findings(series)[-MAX_FINDINGS:]]
    # The output of a trial that a guard failed is the example, which is among the findings.
    last_failure = next((trial for trial in reversed(discards) if trial.output and not _failed(trial.guards)), None)
    if last_failure:
        sections.append((f"Failing output of trial {last_failure.number}", fenced(last_failure.output), 3100))
    parts = [section(title, text, limit, held_out) for title, text, limit in sections if text.strip()]
    return "\n\n".join([f"# Trial {number}", *parts, _task(series)]) + "\n"


def with_profile(brief: str, profile: str, held_out: HeldOut) -> str:
    return with_section(brief, "Profile of the best", fenced(profile), held_out)


def with_starting_point(brief: str, hot_spots: list[str], index: int, proposers: int, held_out: HeldOut) -> str:
    """Send each of the proposers that work at once to a different hot spot. `index` says which one this is."""
    text = f"{proposers} proposers work at once, and changes to the same lines clash."
    if len(hot_spots) > 1:
        own = hot_spots[index % len(hot_spots)]
        others = [spot for spot in dict.fromkeys(hot_spots[:proposers]) if spot != own]
        text += f" Start from {own}. The others start from: {listed(others, 10)}."
    return with_section(brief, "Your part", text, held_out)


def with_diffs(brief: str, diffs: dict[str, str], held_out: HeldOut) -> str:
    """Add the last three diffs, for a proposer that cannot read $REFEREE_TRIALS."""
    latest = "\n".join(text[:1000] for text in list(diffs.values())[-3:])
    return with_section(brief, "The latest diffs", fenced(latest), held_out)


def with_section(brief: str, title: str, text: str, held_out: HeldOut) -> str:
    """Insert a section just before the task, which always comes last. An empty one is left out."""
    if not text:
        return brief
    before, _, task = brief.rpartition(_TASK_HEADING)
    return f"{before}{section(title, text, 3100, held_out)}\n\n{_TASK_HEADING}{task}"


def fenced(output: str) -> str:
    """Put output in a code block that it cannot close. The result is empty if the output is blank."""
    if not output.strip():
        return ""
    without_fences = re.sub("`{4,}", "```", output)
    return f"{_FENCE}\n{without_fences}\n{_FENCE}"


def describe_trial(trial: Trial, drop: Drop | None) -> str:
    """Give a trial's hypothesis and its verdict in one line."""
    verdict = _describe_drop(drop) if drop else f"{trial.decision}: {trial.reason}"
    return f"{one_line(trial.hypothesis, 160)} [{verdict}]"


def section(title: str, text: str, limit: int, held_out: HeldOut) -> str:
    # The text is masked before it is cut, since a cut could leave half of a held-out name unrecognised.
    text = held_out.masked(plain(text[: limit * 4]))
    if len(text) > limit:
        text = text[: limit - 20].rstrip("`")
        closing_fence = f"\n{_FENCE}" if text.count(_FENCE) % 2 else ""
        text = f"{text}\n(cut short){closing_fence}"
    return f"## {title}\n{text}"


def _task(series: Series) -> str:
    proposer = series.config.proposer
    text = f"{_TASK_HEADING}\n{_TASK}"
    if not proposer.model:  # The built-in agent cannot run commands.
        text += _TASK_FOR_SHELL_USERS
    if proposer.command:
        text += _TASK_FOR_COMMANDS
    return text


def goal(series: Series) -> str:
    assert series.baseline
    return series.config.goal or f"Make {series.baseline.metric.name} {series.baseline.metric.better}."


def _metric(series: Series) -> str:
    assert series.baseline
    metric = series.baseline.metric
    clock = methods.named(series.baseline.method).value_name(metric)
    judged_by = "" if clock == metric.name else f", judged by {clock}"
    lines = [
        f"{metric.name}; {metric.better} is better{judged_by}. "
        f"The baseline has {metric.show(series.start.median)}, the best {metric.show(series.best_summary.median)}. "
        f"Least gain that is kept: {metric.show_least_gain()}."
    ]
    if series.config.metric.description:
        lines.append(f"It measures {one_line(series.config.metric.description, 600)}.")
    if series.baseline.also:
        lines += [f"Another objective: {objective.text}." for objective in series.baseline.also]
        lines.append("A change is kept if it gains on any one objective, and regresses on none by its least gain.")
    if metric.target:
        lines.append(f"Target: {metric.show_target()}")
    lines += [f"Command: {command}" for command in series.config.metric.workloads().values()]
    return "\n".join(lines)


def _rules(series: Series, held_out: HeldOut) -> str:
    config, scope = series.config, series.started.evaluator.scope
    paths = dict.fromkeys((*config.scope.protect, *config.carry, *scope.scripts))
    protected = [path for path in paths if not held_out.owns(path)]
    protected += ["test and linter settings", "dependency manifests and lock files"]
    rules = [
        f"You may edit: {listed(scope.edit, 30) or 'any file that is not protected'}",
        f"Protected: {listed(protected, 30)}",
    ]
    if scope.markers:
        rules.append(
            f"In a file that has {markers.START} and {markers.END}, change only the lines between them, "
            "and never the markers."
        )
    rules += [f"Must exit 0: {check}" for check in config.checks]
    rules += [f"Constraint: {constraint.text}" for constraint in config.constraints]
    if config.same_output:
        rules.append("The output must stay exactly the same, metric lines aside.")
    if config.same_behaviour:
        rules.append("Behaviour must stay the same, on edge inputs too: it is compared.")
    if config.ties == "simpler":
        rules.append("A change that removes code and loses nothing is kept too.")
    return "\n".join(f"- {rule}" for rule in rules)


def _guards(series: Series) -> str:
    lines = []
    for guard in runner.enabled(series.config):
        consequence = " (only a warning)" if runner.action(guard, series.config) == "warn" else ""
        lines.append(f"- {guard.question}{consequence}")
    if not lines:
        return ""
    return "\n".join(["A change is compared with the baseline, and kept only if the answers are yes:", *lines])


def _failed(results: list[GuardResult]) -> list[GuardResult]:
    return [result for result in results if result.status == "failed"]


def _findings(series: Series) -> list[tuple[str, str]]:
    """Give a title and a text for each failure of a guard, oldest first."""
    judged = [(trial.at, f"trial {trial.number}", trial.guards) for trial in series.trials]
    if not series.config.scope.hide:  # Verification has the hidden paths, so its examples may come from them.
        for verification in series.verifications:
            attempts = verification.attempts or [verification]
            judged += [(verification.at, "a result in verification", attempt.guards) for attempt in attempts]
    findings = []
    for _, subject, results in sorted(judged, key=lambda entry: entry[0]):
        for result in _failed(results):
            text = f"{one_line(result.detail, 600)}\n{fenced(result.example)}"
            findings.append((f"The {result.name} guard failed {subject}", text.strip()))
    return findings


def _notes(series: Series) -> str:
    """Read the user's notes again for each trial, so that a running series can be steered."""
    path = series.config.notes
    if not path or not Path(path).is_file():
        return ""
    try:
        with Path(path).open("rb") as file:
            text = decode(file.read(20_000))
    except OSError as error:
        progress.note(f"Cannot read the notes {path}: {error.strerror}.")
        return ""
    if len(text) > MAX_NOTES:
        progress.note(f"The proposer gets only the first {MAX_NOTES:,} characters of {path}.")
    return text


def _trial_bullet(series: Series, trial: Trial) -> str:
    details = [one_line(trial.detail, 200)]
    benchmarks = sorted((row for row in trial.rows if row.ratio), key=lambda row: -abs((row.ratio or 1) - 1))
    details += [f"{one_line(row.name, 60)} ×{row.ratio:.2f}" for row in benchmarks[:3]]
    if series.config.search == "explore":
        details.append(f"a change to {wording.parent_name(series, trial)}")
    drop = series.lineage.drops.get(trial.number)
    if drop:
        details.append(_describe_drop(drop))
    if trial.near_miss and trial.decision == "discard":
        details.append("it will be tried with other small gains")
    return f"- Trial {trial.number}: {one_line(trial.hypothesis, 160)} [{trial.reason}: {'; '.join(details)}]"


def _describe_drop(drop: Drop) -> str:
    """Give only the kind of reason, since the detail has figures and output of the held-out workloads."""
    return f"kept, then dropped by verification: {_DROP_REASONS[drop.reason]}"


def _latest_that_fit(bullets: list[str], limit: int, total: int = 0) -> str:
    """Join the last bullets that fit in `limit` characters. `total` counts any that the caller left out too."""
    shown: list[str] = []
    size = 0
    for bullet in reversed(bullets):
        size += len(bullet) + 1
        if size > limit:
            break
        shown.insert(0, bullet)
    omitted = (total or len(bullets)) - len(shown)
    if omitted:
        shown.insert(0, f"- ({omitted} earlier ones are not shown)")
    return "\n".join(shown)
