"""The report's sections on what changed: the diff, the commits with their shares of the gain, and their size."""

import math

from referee.core.ledger.records import Trial
from referee.core.methods.pairing import reporting
from referee.core.model.text import counted
from referee.core.model.values import Contribution, Evidence
from referee.core.report.diffs import FileChange
from referee.core.report.document import Block, Code, Line, Paragraph, Section, Table
from referee.core.report.report_data import ReportData
from referee.core.report.wording import line_counts, objective_gains

MAX_TABLE_ROWS = 100
MAX_FILES = 30
MAX_MARKDOWN_DIFF_BYTES = 200_000
DIFF_UNAVAILABLE = Paragraph("The diff cannot be shown: the repository or the commit is gone.")


def diff(data: ReportData, max_bytes: float = MAX_MARKDOWN_DIFF_BYTES) -> Section:
    """Show the change from the baseline. Markdown goes into pull requests and Prefect, so its size is bounded."""
    series = data.series
    if not series.keeps:
        return Section("Diff", [])
    if series.status == "running":
        label = "The best so far"
    elif data.improved:
        label = "The result"
    else:
        label = "Not delivered. What was kept"
    intro = Paragraph((f"{label}, ", Code(data.commit[:10]), ", against the baseline, ", Code(series.base[:10]), "."))
    body = data.diff.blocks(max_bytes) if data.diff else [DIFF_UNAVAILABLE]
    return Section("Diff", [intro, *body])


def contributions(data: ReportData) -> dict[int, Contribution]:
    """Return what verification learnt about each keep, by trial number. It is blank for one that was not tested."""
    tested = {part.number: part for part in data.verification.contributions} if data.verification else {}
    parts = {trial.number: tested.get(trial.number, Contribution(number=trial.number)) for trial in data.series.changes}
    if data.improved:  # An extension that was cut short has keeps that the confirmed result does not hold.
        for number in parts.keys() - {keep.number for keep in data.series.result_keeps}:
            parts[number] = parts[number].model_copy(update={"dropped": True})
    return parts


def _shares_of_gain(data: ReportData) -> dict[int, float]:
    """Split the total gain among the trials that were not dropped."""
    if data.config.metric.also or any(trial.against for trial in data.series.result_keeps):
        return {}  # The gains are not on one scale, or were not measured against the parents.
    parts = contributions(data)
    measured: dict[int, Evidence] = {
        trial.number: parts[trial.number].held_out or trial
        for trial in data.series.gains
        if not parts[trial.number].dropped
    }
    if all(evidence.ratio and evidence.ratio > 0 for evidence in measured.values()):
        # Ratios multiply, so it is their logarithms that add up to the total.
        effects = {number: math.log(evidence.ratio or 1) for number, evidence in measured.items()}
    else:
        effects = {number: (evidence.after or 0) - (evidence.before or 0) for number, evidence in measured.items()}
    sign = -1 if data.metric.better == "lower" else 1
    gains = {number: max(sign * effect, 0) for number, effect in effects.items()}
    total = sum(gains.values())
    return {number: gain / total for number, gain in gains.items()} if total else {}


def commits(data: ReportData) -> Section:
    """Tabulate the kept commits, with what each one gained and what became of it."""
    series = data.series
    if not series.keeps:
        return Section("Commits", [])
    parts = contributions(data)
    shares = _shares_of_gain(data) if data.improved else {}
    rows = [_commit_row(data, trial, parts[trial.number], shares.get(trial.number)) for trial in series.changes]
    columns = ("Trial", "Commit", "Hypothesis", "Lines", "Own gain", "Share", "Outcome")
    notes: list[Line] = []
    if len(rows) > MAX_TABLE_ROWS:
        notes.append(f"These are the latest {MAX_TABLE_ROWS} of {len(rows):,} keeps; results.tsv has them all.")
    if len(shares) > 1:
        notes.append(
            "A share is the commit's part of the summed own gains (as logarithms, where they are ratios). "
            "It is a guide: changes can overlap, and only their total was verified."
        )
    if data.improved and series.result not in {trial.commit for trial in series.keeps}:
        notes.append("The commits after a dropped one were replayed, and have new ids in the result.")
    if data.improved and not data.config.commit_each:
        notes.append("The result holds its changes as one commit.")
    if not data.improved:
        refs = Code(f"refs/referee/{series.id}/")
        notes.append(("These commits are not part of the result. They stay reachable under ", refs, "."))
    blocks: list[Block] = [Table(columns, rows[-MAX_TABLE_ROWS:]), *map(Paragraph, notes)]
    return Section("Commits", blocks)


def _commit_row(data: ReportData, trial: Trial, contribution: Contribution, share: float | None) -> list[Line]:
    measured = contribution.held_out or trial
    source = "(against leaving it out, on held-out)" if contribution.held_out else "(in its trial)"
    if trial.against and not contribution.held_out:
        source = "(against the best of its time)"
    return [
        str(trial.number),
        Code((trial.commit or "")[:10]),
        "; ".join(part.hypothesis for part in data.series.parts(trial)),
        line_counts(trial.lines_added, trial.lines_removed),
        f"{', '.join(objective_gains(measured)) or data.describe_change(measured)} {source}",
        "–" if share is None else f"{share:.0%}",
        _commit_outcome(data, trial, contribution),
    ]


def _commit_outcome(data: ReportData, trial: Trial, contribution: Contribution) -> str:
    if contribution.dropped:
        reason = data.series.dropped(trial)
        if reason:
            return f"dropped: {reason}"
        if trial in data.series.lineage.standing:
            return "kept later, not verified, and not in the result"
    if trial not in data.series.lineage.standing and data.config.search == "explore":
        return "not on the path that stands"
    if trial.decision == "discard":
        outcome = "a stepping stone to a later gain"
    elif trial.combines:
        outcome = f"kept for the gain of trials {', '.join(map(str, trial.combines))} together"
    elif trial.reason == "gain":
        outcome = "kept for its gain"
    elif trial.reason == "simpler":
        outcome = "a tie, kept for being simpler"
    else:
        outcome = "a tie, kept"
    outcome += reporting.keep_qualifier(data.series.method, confirmed=data.improved)
    if contribution.note:
        outcome += f"; {contribution.note}"
    return outcome


def complexity(data: ReportData) -> Section:
    """Show how many lines the change adds and removes, in total and by file."""
    if not data.series.keeps or not data.diff:
        return Section("Added complexity", [])
    files = data.diff.files
    added, removed = data.diff.lines
    if added == removed:
        net = "as many lines as"
    else:
        direction = "more" if added > removed else "fewer"
        net = f"{counted(abs(added - removed), 'line')} {direction} than"
    text = (
        f"{line_counts(added, removed)} lines in {counted(len(files), 'file')}: "
        f"{net} the baseline, comments and blanks included."
    )
    if len(files) > MAX_FILES:
        text += f" The {MAX_FILES} largest changes follow."
    largest = sorted(files, key=lambda file: file.added + file.removed, reverse=True)[:MAX_FILES]
    return Section("Added complexity", [Paragraph(text), Table(("File", "Lines"), list(map(_file_row, largest)))])


def _file_row(file: FileChange) -> list[Line]:
    return [Code(file.path), "binary" if file.binary else line_counts(file.added, file.removed)]
