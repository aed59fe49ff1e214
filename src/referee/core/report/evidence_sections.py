"""The sections on how a series ran and what it measured."""

from collections import Counter

from referee.configs.units import Unit, format_duration, format_value
from referee.core import methods
from referee.core.ledger import spending
from referee.core.ledger.records import Trial, Verification
from referee.core.model.text import counted, one_line, row_name
from referee.core.report import change_sections, summary, wording
from referee.core.report.document import Block, Code, Facts, Folded, Line, Listing, Paragraph, Section, Table
from referee.core.report.report_data import LABELS, ReportData

STEPS = ("fingerprint", "scope", "checks", "constraints", "tuning", "held_out")
MOST_WORKLOADS = 60
_RESOURCES: dict[str, Unit] = {"cpu_time": "seconds", "peak_memory": "bytes"}
TRIAL_DIFFS = 1_000_000
"""Bytes for the diffs of all trials together."""


def _codes(texts: list[str]) -> Line:
    return tuple(span for text in texts for span in ("; ", Code(text)))[1:] or "none"


def _commands(workloads: dict[str, str]) -> Line:
    if len(workloads) < 2:
        return _codes(list(workloads.values()))
    return tuple(span for name, command in workloads.items() for span in ("; ", f"{name}: ", Code(command)))[1:]


def usage(subject: ReportData) -> str:
    series = subject.series
    if subject.config.proposer.patches:
        return "none: the patches were recorded"
    spent = spending.spent(series)

    def told(noun: str, total: float, amount: str, unknown: int) -> str:
        if not total and (unknown or not series.trials):
            return f"{noun} unknown"
        return f"at least {amount} (unknown for {counted(unknown, 'trial')})" if unknown else amount

    dollars = f"${spent.cost:.2f}" if spent.cost >= 0.01 or not spent.cost else f"${spent.cost:.2g}"
    tokens = told("tokens", spent.tokens, counted(spent.tokens, "token"), spent.unknown_tokens)
    return f"{told('cost', spent.cost, dollars, spent.unknown_cost)}; {tokens}"


def conditions(subject: ReportData) -> Section:
    series, config, baseline = subject.series, subject.config, subject.series.baseline
    started, kind = series.started, config.proposer.kind
    stopped = f"; it ended because {wording.STOP_REASONS[series.stopped.reason]}" if series.stopped else ""
    same = {True: "both runs of every pair print the same", False: "not compared"}
    rows: list[tuple[str, Line]] = [
        ("Started", f"{started.at:%Y-%m-%d %H:%M} UTC; time used: {format_duration(series.elapsed)}"),
        ("Search", f"{counted(len(series.trials), 'trial')}, {len(series.keeps)} kept{stopped}"),
        ("Baseline", (Code(series.base[:10]), f" ({config.ref})")),
        ("Branch", Code(started.branch)),
        ("Tuning", _commands(config.metric.workloads())),
        ("Held-out", _commands(config.metric.workloads(held_out=True))),
    ]
    if started.continues:
        rows.append(("Goes on from", ("series ", Code(started.continues), ", whose result a merge brings along")))
    if baseline:
        metric, method, limits = baseline.metric, series.method, baseline.limits
        why = f" ({baseline.why})" if baseline.why and method.name == baseline.method else ""
        sure = f" at {config.metric.confidence * 100:g}% confidence" if not method.noiseless else ""
        rows += [
            ("Metric", f"{metric.name}, {metric.better} is better"),
            ("A keep needs", f"{metric.show_least_gain()}{sure}"),
            ("Method", f"{method.title}{why}"),
            ("Target", metric.show_target()),
            ("Limits", ", ".join(f"{name} {format_duration(seconds)}" for name, seconds in limits)),
        ]
    rows += [
        ("Setup", Code(config.setup) if config.setup else "none"),
        ("Checks", _codes(config.checks)),
        ("Output", Code(config.same_output) if isinstance(config.same_output, str) else same[config.same_output]),
        ("Behaviour", _codes(config.same_behaviour.commands) if config.same_behaviour else "not compared"),
        ("Constraints", _codes([each.text for each in config.constraints])),
        ("Editable", _codes(config.scope.edit) if config.scope.edit else "everything that is not protected"),
        ("Proposer", (f"{kind} ", Code(getattr(config.proposer, kind))) if kind else "none"),
        ("Proposer's usage", usage(subject)),
        ("Evaluator", ("fingerprint ", Code(started.evaluator.fingerprint[:12]))),
        ("Host", "; ".join(f"{name}: {value}" for name, value in started.conditions.items()) or "not recorded"),
    ]
    return Section("Run conditions", [Facts(rows)])


def measurements(subject: ReportData) -> Section:
    baseline, blocks = subject.series.baseline, list[Block]()
    if not baseline:
        return Section("Measurements", [])
    summary, show = baseline.summary, baseline.metric.show
    noise = f" Against itself, {noise}." if (noise := wording.noise(baseline)) else ""
    blocks.append(
        Paragraph(
            f"At the start the baseline measured {show(summary.median)} ({show(summary.min)} to {show(summary.max)} "
            f"in {counted(summary.runs, 'run')}), with {format_value(summary.peak_memory, 'bytes')} of peak memory."
            + noise
        )
    )
    if claims := subject.claims:
        rows = [
            (
                LABELS[name],
                show(found.before),
                show(found.after),
                subject.change(found),
                subject.interval(found) or "–",
                f"{found.runs:,}, {methods.named(found.method).title}" if found.method else f"{found.runs:,}",
            )
            for name, found in claims.items()
        ]
        blocks.append(Table(("Verified on", "Baseline", subject.side.title(), "Change", "95% bounds", "Runs"), rows))
        if any(found.ratio is None for found in claims.values()):
            blocks.append(Paragraph("Values can be zero or negative here, so a change is a difference, not a ratio."))
        if any(found.method and methods.named(found.method).shares_core for found in claims.values()):
            shared = "On a shared core both sides run at once and are compared there, which gives the percentage."
            blocks.append(Paragraph(shared + " Solo pairs give the reported times." * ("tuning_solo" in claims)))
    return Section("Measurements", blocks + _workloads(subject))


def _workloads(subject: ReportData) -> list[Block]:
    runs, show = subject.verified_runs, subject.metric.show
    rows = []
    for (comparison, workload), group in runs.groupby(["comparison", "workload"], sort=False):
        old, new = (group[group.side == side] for side in ("reference", "candidate"))
        if len(old) and len(new):
            values = (f"{show(x.median())} ({show(x.min())} to {show(x.max())})" for x in (old.value, new.value))
            cpu, memory = (
                " → ".join(format_value(float(side[column].median()), unit) for side in (old, new))
                for column, unit in _RESOURCES.items()
            )
            rows.append((title(str(comparison), str(workload)), str(len(new)), *values, cpu, memory))
    if not rows:
        return []
    columns = ("Workload", "Pairs", "Baseline", subject.side.title(), "CPU time", "Peak memory")
    note = "Medians of verification's runs, with the least and the most. measurements.csv holds every run."
    note += f" The first {MOST_WORKLOADS} of {len(rows):,} rows follow." * (len(rows) > MOST_WORKLOADS)
    return [Paragraph(note), Table(columns, rows[:MOST_WORKLOADS])]


def title(comparison: str, workload: str) -> str:
    return LABELS[comparison] + ("" if workload in LABELS else f": {row_name(workload)}")


def verifications(subject: ReportData) -> Section:
    every = subject.series.verifications
    rows = [
        (
            f"{number}{' (decides)' * (len(every) > 1 and each is subject.verification)}",
            f"{each.at:%Y-%m-%d %H:%M}",
            Code(each.commit[:10]) if each.commit else "–",
            each.status,
            each.reason,
            _steps(subject, each),
        )
        for number, each in enumerate(every, 1)
    ]
    outputs = [
        Folded(f"Failing output in verification {number}", [Listing(each.output)])
        for number, each in enumerate(every, 1)
        if each.output
    ]
    table = Table(("Number", "When (UTC)", "Commit", "Status", "Reason", "Steps"), rows)
    return Section("Verifications", [table, *_attempts(subject), *outputs] if every else [])


def _attempts(subject: ReportData) -> list[Block]:
    rows = [
        (
            f"{number}.{count}",
            Code((each.commit or "")[:10]),
            each.status,
            each.reason,
            *(wording.evidence(found, subject.metric) if found else "–" for found in (each.tuning, each.held_out)),
        )
        for number, verification in enumerate(subject.series.verifications, 1)
        for count, each in enumerate(verification.attempts, 1)
    ]
    note = Paragraph(
        "After a rejection, a keep was dropped and the rest verified anew. measurements.csv holds the runs."
    )
    return [note, Table(("Attempt", "Commit", "Status", "Reason", "Tuning", "Held-out"), rows)] if rows else []


def _steps(subject: ReportData, verification: Verification) -> str:
    if verification.status == "skipped":
        return "–"
    due = [step for step in STEPS if step != "held_out" or subject.config.metric.held_out]
    left = [step for step in due if step not in verification.finished and verification.status == "incomplete"]
    return f"passed: {summary.steps(verification.finished)}" + f"; not finished: {summary.steps(left)}" * bool(left)


def rejected(subject: ReportData) -> Section:
    discards = [trial for trial in subject.series.trials if trial.decision == "discard"]
    if not discards:
        return Section("Rejected hypotheses", [])
    counts = ", ".join(f"{count:,} {reason}" for reason, count in Counter(t.reason for t in discards).most_common())
    text = f"{counted(len(discards), 'trial')} discarded: {counts}."
    if len(discards) > change_sections.MOST_ROWS:
        text += f" The latest {change_sections.MOST_ROWS} follow; results.tsv has them all."
    rows = [
        (str(trial.number), one_line(trial.hypothesis, 200), Code(trial.reason), one_line(trial.detail, 200))
        for trial in discards[-change_sections.MOST_ROWS :]
    ]
    return Section("Rejected hypotheses", [Paragraph(text), Table(("Trial", "Hypothesis", "Reason", "Why"), rows)])


def trials(subject: ReportData) -> Section:
    """Too long for Markdown, which ends up in pull requests and in Prefect's database."""
    shown, total = subject.detailed, len(subject.series.trials)
    size = min(TRIAL_DIFFS // max(len(shown), 1), change_sections.DIFF_SIZE)
    note = f"These are {len(shown)} of {total:,} trials: the keeps, then the latest. results.tsv has them all."
    folds = [_trial(subject, trial, size) for trial in shown]
    return Section("Trials", [*[Paragraph(note)] * (len(shown) < total), *folds])


def _trial(subject: ReportData, trial: Trial, size: int) -> Folded:
    rows: list[tuple[str, Line]] = [
        ("Verdict", f"{trial.decision} ({trial.reason}){f': {trial.detail}' * bool(trial.detail)}"),
        ("Evidence", wording.evidence(trial, subject.metric) or "not measured"),
        *[("Method", trial.method_reason)] * bool(trial.method_reason),
        *(("Row", line) for line in wording.benchmark_changes(trial, subject.metric)),
        *(("Cost", line) for line in [wording.wall_time_warning(trial, subject.metric)] if line),
        ("Commit", Code(trial.commit[:10]) if trial.commit else "none"),
    ]
    blocks: list[Block] = [Facts(rows), *[Listing(trial.output[-3000:])] * bool(trial.output)]
    if trial.commit:
        found = subject.diffs.get((trial.reference, trial.commit))
        blocks += found.blocks(size) if found else [change_sections.GONE]
    heading, kept = f"{trial.number}. {trial.hypothesis}", trial.decision == "keep"
    return Folded(heading, blocks, trial.reason, "good" if kept else "plain", f"trial-{trial.number}")
