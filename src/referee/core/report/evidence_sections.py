"""The report's sections on how a series ran and what it measured."""

from collections import Counter

import pandas as pd

from referee.configs.schema import ProposerConfig
from referee.configs.units import Unit, format_duration, format_value
from referee.core import methods
from referee.core.ledger import spending
from referee.core.ledger.records import Baseline, Trial, Verification
from referee.core.methods.pairing import reporting
from referee.core.model.text import counted, one_line, row_name
from referee.core.report import guard_sections, guard_summary, wording
from referee.core.report.change_sections import DIFF_UNAVAILABLE, MAX_TABLE_ROWS
from referee.core.report.document import Block, Code, Collapsible, Facts, Line, Listing, Paragraph, Section, Table
from referee.core.report.report_data import COMPARISON_LABELS, ReportData

VERIFICATION_STEPS = ("fingerprint", "scope", "checks", "constraints", "tuning", "held_out")
MAX_WORKLOADS = 60
MAX_TRIAL_DIFF_BYTES = 1_000_000
"""The diffs of all trials together take at most this many bytes."""


def conditions(data: ReportData) -> Section:
    """List the settings and the host that the series ran with."""
    series, config, started = data.series, data.config, data.series.started
    search = f"{counted(len(series.trials), 'trial')}, {len(series.keeps)} kept"
    if series.stopped:
        search += f"; it ended because {wording.STOP_REASONS[series.stopped.reason]}"
    facts: list[tuple[str, Line]] = [
        ("Started", f"{started.at:%Y-%m-%d %H:%M} UTC; time used: {format_duration(series.elapsed)}"),
        ("Search", search),
        ("Baseline", (Code(series.base[:10]), f" ({config.ref})")),
        ("Branch", Code(started.branch)),
        ("Tuning", _workload_commands(config.metric.workloads())),
        ("Held-out", _workload_commands(config.metric.workloads(held_out=True))),
    ]
    if started.continues:
        facts.append(("Continues", ("series ", Code(started.continues), ", whose result a merge brings along")))
    if series.baseline:
        facts += _metric_facts(data, series.baseline)
    facts += [
        ("Setup", Code(config.setup) if config.setup else "none"),
        ("Checks", _code_list(config.checks)),
        ("Output", _output_comparison(config.same_output)),
        ("Behaviour", _code_list(config.same_behaviour.commands) if config.same_behaviour else "not compared"),
        ("Constraints", _code_list([constraint.text for constraint in config.constraints])),
        ("Editable", _code_list(config.scope.edit) if config.scope.edit else "everything that is not protected"),
        ("Proposer", _agent(config.proposer)),
        *_challenger_and_usage(data),
        ("Evaluator", ("fingerprint ", Code(started.evaluator.fingerprint[:12]))),
        ("Host", "; ".join(f"{name}: {value}" for name, value in started.conditions.items()) or "not recorded"),
    ]
    return Section("Run conditions", [Facts(facts)])


def _metric_facts(data: ReportData, baseline: Baseline) -> list[tuple[str, Line]]:
    metric, method = baseline.metric, data.series.method
    method_reason = f" ({baseline.why})" if baseline.why and method.name == baseline.method else ""
    return [
        ("Metric", f"{metric.name}, {metric.better} is better"),
        ("A keep needs", reporting.keep_requirement(method, metric, data.config.metric)),
        ("Method", f"{method.title}{method_reason}"),
        ("Target", metric.show_target()),
        ("Limits", ", ".join(f"{name} {format_duration(seconds)}" for name, seconds in baseline.limits)),
    ]


def _output_comparison(same_output: bool | str) -> Line:
    if isinstance(same_output, str):
        return Code(same_output)
    return "both runs of every pair print the same" if same_output else "not compared"


def _code_list(texts: list[str]) -> Line:
    spans: list[str] = []
    for text in texts:
        spans += [Code(text), "; "]
    return tuple(spans[:-1]) or "none"


def _workload_commands(workloads: dict[str, str]) -> Line:
    if len(workloads) < 2:
        return _code_list(list(workloads.values()))
    spans: list[str] = []
    for name, command in workloads.items():
        spans += [f"{name}: ", Code(command), "; "]
    return tuple(spans[:-1])


def _agent(settings: ProposerConfig) -> Line:
    return (f"{settings.kind} ", Code(getattr(settings, settings.kind))) if settings.kind else "none"


def _challenger_and_usage(data: ReportData) -> list[tuple[str, Line]]:
    if not data.config.challenger:
        return [("Proposer's usage", _usage(data))]
    return [("Challenger", _agent(data.config.with_challenger_proposing().proposer)), ("Usage of both", _usage(data))]


def _usage(data: ReportData) -> str:
    if data.config.proposer.patches and not data.series.challenges:
        return "none: the patches were recorded"
    spent = spending.spent(data.series)

    def describe(noun: str, total: float, formatted: str, unknown_trials: int) -> str:
        if not total and (unknown_trials or not data.series.trials):
            return f"{noun} unknown"
        if unknown_trials:
            return f"at least {formatted} (unknown for {counted(unknown_trials, 'trial')})"
        return formatted

    dollars = f"${spent.cost:.2g}" if 0 < spent.cost < 0.01 else f"${spent.cost:.2f}"
    cost = describe("cost", spent.cost, dollars, spent.unknown_cost)
    tokens = describe("tokens", spent.tokens, counted(spent.tokens, "token"), spent.unknown_tokens)
    return f"{cost}; {tokens}"


def measurements(data: ReportData) -> Section:
    """Show what was measured of the baseline, and in the deciding verification."""
    baseline = data.series.baseline
    if not baseline:
        return Section("Measurements", [])
    summary, show = baseline.summary, baseline.metric.show
    text = (
        f"At the start the baseline measured {show(summary.median)} ({show(summary.min)} to {show(summary.max)} "
        f"in {counted(summary.runs, 'run')}), with {format_value(summary.peak_memory, 'bytes')} of peak memory."
    )
    noise = reporting.noise(baseline)
    if noise:
        text += f" In an A/A test (the baseline against itself), {noise}."
    blocks = [Paragraph(text), *_verified_changes(data), *_workload_medians(data)]
    constraints = wording.met_constraints(data.verification) if data.verification else []
    if constraints:
        blocks.append(Facts([("Constraint met", constraint) for constraint in constraints]))
    return Section("Measurements", blocks)


def _verified_changes(data: ReportData) -> list[Block]:
    verified, show = data.verified_evidence, data.metric.show
    if not verified:
        return []
    rows = []
    for comparison, evidence in verified.items():
        runs = f"{evidence.runs:,}"
        if evidence.method:
            runs += f", {methods.named(evidence.method).title}"
        change, interval = data.describe_change(evidence), data.describe_interval(evidence) or "–"
        label = COMPARISON_LABELS[comparison]
        rows.append((label, show(evidence.before), show(evidence.after), change, interval, runs))
    columns = ("Verified on", "Baseline", data.commit_label.title(), "Change", "95% confidence interval", "Runs")
    blocks: list[Block] = [Table(columns, rows)]
    if any(evidence.ratio is None for evidence in verified.values()):
        blocks.append(Paragraph("Values can be zero or negative here, so a change is a difference, not a ratio."))
    notes = reporting.arrangement_notes(list(verified.values()), has_solo_pairs="tuning_solo" in verified)
    blocks += [Paragraph(note) for note in notes]
    return blocks


def _workload_medians(data: ReportData) -> list[Block]:
    show = data.metric.show

    def median_and_range(runs: pd.DataFrame) -> str:
        return f"{show(runs.value.median())} ({show(runs.value.min())} to {show(runs.value.max())})"

    rows = []
    for (comparison, workload), runs in data.verified_runs.groupby(["comparison", "workload"], sort=False):
        before = runs[runs.side == "reference"]
        after = runs[runs.side == "candidate"]
        if len(before) and len(after):
            rows.append(
                (
                    workload_title(str(comparison), str(workload)),
                    str(len(after)),
                    median_and_range(before),
                    median_and_range(after),
                    _median_change(before, after, "cpu_time", "seconds"),
                    _median_change(before, after, "peak_memory", "bytes"),
                )
            )
    if not rows:
        return []
    columns = ("Workload", "Pairs", "Baseline", data.commit_label.title(), "CPU time", "Peak memory")
    note = "Medians of verification's runs, with the minimum and maximum. measurements.csv holds every run."
    if len(rows) > MAX_WORKLOADS:
        note += f" The first {MAX_WORKLOADS} of {len(rows):,} rows follow."
    return [Paragraph(note), Table(columns, rows[:MAX_WORKLOADS])]


def _median_change(before: pd.DataFrame, after: pd.DataFrame, column: str, unit: Unit) -> str:
    return " → ".join(format_value(float(runs[column].median()), unit) for runs in (before, after))


def workload_title(comparison: str, workload: str) -> str:
    """Return a title such as `tuning: large`. A workload with no name of its own is called after its comparison."""
    label = COMPARISON_LABELS[comparison]
    return label if workload in COMPARISON_LABELS else f"{label}: {row_name(workload)}"


def verifications(data: ReportData) -> Section:
    """Tabulate every verification, and mark the one that decides."""
    history = data.series.verifications
    if not history:
        return Section("Verifications", [])
    rows = []
    outputs = []
    for number, verification in enumerate(history, 1):
        decides = len(history) > 1 and verification is data.verification
        rows.append(
            (
                f"{number} (decides)" if decides else str(number),
                f"{verification.at:%Y-%m-%d %H:%M}",
                Code(verification.commit[:10]) if verification.commit else "–",
                verification.status,
                verification.reason,
                _describe_steps(data, verification),
            )
        )
        if verification.output and not guard_summary.has_failure(verification.guards):  # Guards has their examples.
            outputs.append(Collapsible(f"Failing output in verification {number}", [Listing(verification.output)]))
    table = Table(("Number", "When (UTC)", "Commit", "Status", "Reason", "Steps"), rows)
    return Section("Verifications", [table, *_attempts(data), *outputs])


def _attempts(data: ReportData) -> list[Block]:
    rows = []
    for number, verification in enumerate(data.series.verifications, 1):
        for attempt_number, attempt in enumerate(verification.attempts, 1):
            rows.append(
                (
                    f"{number}.{attempt_number}",
                    Code((attempt.commit or "")[:10]),
                    attempt.status,
                    attempt.reason,
                    wording.evidence(attempt.tuning, data.metric) if attempt.tuning else "–",
                    wording.evidence(attempt.held_out, data.metric) if attempt.held_out else "–",
                )
            )
    if not rows:
        return []
    note = "After a rejection, a keep was dropped and the rest verified again. measurements.csv holds the runs."
    return [Paragraph(note), Table(("Attempt", "Commit", "Status", "Reason", "Tuning", "Held-out"), rows)]


def _describe_steps(data: ReportData, verification: Verification) -> str:
    if verification.status == "skipped":
        return "–"
    text = f"passed: {wording.step_names(verification.finished)}"
    required = [step for step in VERIFICATION_STEPS if step != "held_out" or data.config.metric.held_out]
    unfinished = [step for step in required if step not in verification.finished]
    if unfinished and verification.status == "incomplete":
        text += f"; not finished: {wording.step_names(unfinished)}"
    return text


def rejected(data: ReportData) -> Section:
    """Tabulate the discarded trials, with the reason for each."""
    stepping_stones = {trial.number for trial in data.series.lineage.standing}
    discards = [
        trial for trial in data.series.trials if trial.decision == "discard" and trial.number not in stepping_stones
    ]
    if not discards:
        return Section("Rejected hypotheses", [])
    reasons = Counter(trial.reason for trial in discards)
    counts = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
    text = f"{counted(len(discards), 'trial')} discarded: {counts}."
    if len(discards) > MAX_TABLE_ROWS:
        text += f" The latest {MAX_TABLE_ROWS} follow; results.tsv has them all."
    rows = [
        (str(trial.number), one_line(trial.hypothesis, 200), Code(trial.reason), one_line(trial.detail, 200))
        for trial in discards[-MAX_TABLE_ROWS:]
    ]
    return Section("Rejected hypotheses", [Paragraph(text), Table(("Trial", "Hypothesis", "Reason", "Why"), rows)])


def trials(data: ReportData) -> Section:
    """Show each trial in full. Only the HTML page has this, since Markdown goes into pull requests and Prefect."""
    shown, total = data.detailed_trials, len(data.series.trials)
    diff_bytes = MAX_TRIAL_DIFF_BYTES // max(len(shown), 1)
    blocks: list[Block] = []
    if len(shown) < total:
        note = f"These are {len(shown)} of {total:,} trials: the keeps, then the latest. results.tsv has them all."
        blocks.append(Paragraph(note))
    blocks += [_trial_details(data, trial, diff_bytes) for trial in shown]
    return Section("Trials", blocks)


def _trial_details(data: ReportData, trial: Trial, diff_bytes: int) -> Collapsible:
    blocks: list[Block] = [_trial_facts(data, trial)]
    blocks += guard_sections.examples(trial.guards)
    if trial.output and not guard_summary.has_failure(trial.guards):
        blocks.append(Listing(trial.output[-3000:]))
    if trial.commit:
        diff = data.diffs.get((trial.reference, trial.commit))
        blocks += diff.blocks(diff_bytes) if diff else [DIFF_UNAVAILABLE]
    return Collapsible(
        title=f"{trial.number}. {trial.hypothesis}",
        blocks=blocks,
        badge=trial.reason,
        tone="good" if trial.decision == "keep" else "plain",
        anchor=f"trial-{trial.number}",
    )


def _trial_facts(data: ReportData, trial: Trial) -> Facts:
    verdict = f"{trial.decision} ({trial.reason})"
    if trial.detail:
        verdict += f": {trial.detail}"
    facts: list[tuple[str, Line]] = [
        ("Verdict", verdict),
        ("Evidence", wording.evidence(trial, data.metric) or "not measured"),
    ]
    if data.config.search == "explore":
        facts.append(("Parent", wording.parent_name(data.series, trial)))
    if trial.method_reason:
        facts.append(("Method", trial.method_reason))
    facts += [("Benchmark", line) for line in wording.benchmark_changes(trial, data.metric)]
    slowdown = wording.wall_time_warning(trial, data.metric)
    if slowdown:
        facts.append(("Cost", slowdown))
    facts += [("Constraint", text) for text in wording.met_constraints(trial)]
    facts += [("Warning", warning.text) for warning in trial.warnings]
    said = " ".join([trial.detail, *(warning.text for warning in trial.warnings)])
    ran = [result for result in trial.guards if result.status != "skipped"]
    facts += [("Guard", line) for line in guard_summary.guard_lines(ran, said)]
    facts.append(("Commit", Code(trial.commit[:10]) if trial.commit else "none"))
    return Facts(facts)
