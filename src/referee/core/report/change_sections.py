"""The sections on what changed: the diff, the commits with their shares of the gain, and the added complexity."""

import math

from referee.core.ledger.records import Trial
from referee.core.model.text import counted
from referee.core.model.values import Contribution, Evidence
from referee.core.report.document import Block, Code, Line, Paragraph, Section, Table
from referee.core.report.report_data import ReportData, lines

MOST_ROWS = 100
MOST_FILES = 30
DIFF_SIZE = 30_000
GONE = Paragraph("The diff cannot be shown: the repository or the commit is gone.")


def diff(subject: ReportData) -> Section:
    series, found = subject.series, subject.diff
    if not series.keeps:
        return Section("Diff", [])
    what = "The result" if subject.improved else "Not handed over. What was kept"
    what = "The best so far" if series.status == "running" else what
    span = Paragraph((f"{what}, ", Code(subject.commit[:10]), ", against the baseline, ", Code(series.base[:10]), "."))
    return Section("Diff", [span, *(found.blocks(DIFF_SIZE) if found else [GONE])])


def contributions(subject: ReportData) -> dict[int, Contribution]:
    known = {each.number: each for each in subject.verification.contributions} if subject.verification else {}
    return {trial.number: known.get(trial.number, Contribution(number=trial.number)) for trial in subject.series.keeps}


def shares(subject: ReportData) -> dict[int, float]:
    """Of the gains that were not dropped. Ratios multiply, so it is their logarithms that are shared out."""
    parts = contributions(subject)
    found: dict[int, Evidence] = {
        trial.number: parts[trial.number].held_out or trial
        for trial in subject.series.gains
        if not parts[trial.number].dropped
    }
    sign = -1 if subject.metric.better == "lower" else 1
    if all(each.ratio and each.ratio > 0 for each in found.values()):
        effects = {number: math.log(each.ratio or 1) for number, each in found.items()}
    else:
        effects = {number: (each.after or 0) - (each.before or 0) for number, each in found.items()}
    gains = {number: max(sign * effect, 0) for number, effect in effects.items()}
    total = sum(gains.values())
    return {number: gain / total for number, gain in gains.items()} if total else {}


def commits(subject: ReportData) -> Section:
    series = subject.series
    if not series.keeps:
        return Section("Commits", [])
    parts, shared = contributions(subject), shares(subject) if subject.improved else {}
    rows = [_commit(subject, trial, parts[trial.number], shared.get(trial.number)) for trial in series.keeps]
    columns = ("Trial", "Commit", "Hypothesis", "Lines", "Own gain", "Share", "Outcome")
    blocks: list[Block] = [Table(columns, rows[-MOST_ROWS:])]
    if len(rows) > MOST_ROWS:
        blocks.append(Paragraph(f"These are the latest {MOST_ROWS} of {len(rows):,} keeps; results.tsv has them all."))
    if len(shared) > 1:
        method = "A share is the commit's part of the summed own gains (as logarithms, where they are ratios)."
        blocks.append(Paragraph(f"{method} It is a guide: changes can overlap, and only their total was verified."))
    if subject.improved and series.result not in {trial.commit for trial in series.keeps}:
        blocks.append(Paragraph("The commits after a dropped one were replayed, and have new ids in the result."))
    if subject.improved and not subject.config.commit_each:
        blocks.append(Paragraph("The result holds its changes as one commit."))
    if not subject.improved:
        refs = Code(f"refs/referee/{series.id}/")
        blocks.append(Paragraph(("These commits are no part of the result. They stay reachable under ", refs, ".")))
    return Section("Commits", blocks)


def _commit(subject: ReportData, trial: Trial, part: Contribution, share: float | None) -> list[Line]:
    kept = {"gain": "kept for its gain", "simpler": "a tie, kept for being simpler"}.get(trial.reason, "a tie, kept")
    if trial.combines:
        kept = f"kept for the gain of trials {', '.join(map(str, trial.combines))} together"
    if subject.series.method.provisional:
        kept += "; provisional, on a single run" + ", until verification confirmed the whole" * subject.improved
    outcome = f"dropped: {part.note}" if part.dropped else "; ".join(filter(None, [kept, part.note]))
    source = "(against leaving it out, on held-out)" if part.held_out else "(in its trial)"
    return [
        str(trial.number),
        Code((trial.commit or "")[:10]),
        "; ".join(each.hypothesis for each in subject.series.parts(trial)),
        lines(trial.lines_added, trial.lines_removed),
        f"{subject.change(part.held_out or trial)} {source}",
        "–" if share is None else f"{share:.0%}",
        outcome,
    ]


def complexity(subject: ReportData) -> Section:
    found = subject.diff
    if not subject.series.keeps or not found:
        return Section("Added complexity", [])
    added, removed = found.lines
    net = f"{counted(abs(added - removed), 'line')} {'more' if added > removed else 'fewer'} than"
    total = f"{lines(added, removed)} lines in {counted(len(found.files), 'file')}"
    largest = sorted(found.files, key=lambda each: -each.added - each.removed)[:MOST_FILES]
    rows = [(Code(each.path), "binary" if each.binary else lines(each.added, each.removed)) for each in largest]
    text = f"{total}: {net if added != removed else 'as many lines as'} the baseline, comments and blanks included."
    text += f" The {MOST_FILES} largest changes follow." * (len(found.files) > MOST_FILES)
    return Section("Added complexity", [Paragraph(text), Table(("File", "Lines"), rows)])
