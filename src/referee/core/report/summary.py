"""A report's opening: should I merge this, how much better is it, how sure is that, and what does it cost?"""

from referee.core.ledger.folder import is_live
from referee.core.methods.pairing import reporting
from referee.core.model.text import counted, one_line
from referee.core.report import guard_summary, merge_advice, wording
from referee.core.report.document import SummaryAnswer, Tone
from referee.core.report.report_data import ReportData

NOTABLE_RATIO = 1.1
"""CPU time or memory above this ratio to the baseline is pointed out."""

Reply = tuple[str, str, Tone]
"""A reply has a short answer, its explanation, and the tone that it is shown in."""


def answers(data: ReportData) -> list[SummaryAnswer]:
    """Answer the questions that open the report. The last three arise only if a gain was kept."""
    questions = {"Should I merge this?": _should_merge, "How much better is it?": _how_much_better}
    if data.series.gains:
        questions["How sure is that?"] = _how_sure
        questions["What does it cost?"] = _what_it_costs
        questions["How well was behaviour guarded?"] = _how_well_guarded
    return [SummaryAnswer(question, *reply(data)) for question, reply in questions.items()]


def warnings(data: ReportData) -> list[str]:
    """List what the reader should know before anything else."""
    series = data.series
    messages = [warning.text for warning in data.verification.warnings] if data.verification else []
    if not data.config.metric.held_out:
        messages.append(wording.NO_HELD_OUT if series.gains else "There is no held-out workload.")
    if series.stopped and series.stopped.error:
        messages.append(f"The search ended on an error: {series.stopped.error}")
    statuses = [verification.status for verification in merge_advice.completed_verifications(series)]
    if len(statuses) > 1:
        messages.append(f"This series was verified {len(statuses)} times: {', '.join(statuses)}.")
    messages += [f"A smaller gain is available. {gain}" for gain in wording.small_gains(series)[:3]]
    messages += wording.trade_off_note(series)
    for record in (series.started, series.baseline, series.finished):
        if record:
            messages += record.warnings
    return list(dict.fromkeys(messages))


def resource_ratios(data: ReportData) -> dict[str, float]:
    """Return the verified CPU time and peak memory, as ratios to the baseline's."""
    # Solo pairs are preferred, because a command on a shared core cannot use a second core.
    evidence = data.verified_evidence.get("tuning_solo") or data.verified_evidence.get("tuning")
    if not evidence:
        return {}
    ratios = {"CPU time": evidence.cpu_ratio, "peak memory": evidence.memory_ratio}
    return {name: ratio for name, ratio in ratios.items() if ratio is not None}


def _should_merge(data: ReportData) -> Reply:
    series, verification = data.series, data.verification
    if not verification:
        state = "The series is still running" if is_live(series) else "No process is running this series any more"
        return "Not yet", f"{state}, and nothing counts until it is verified.", "warn"
    if data.improved:
        if reasons := merge_advice.reasons_for_care(series):
            if not merge_advice.cautions(series):
                reasons.append("Fresh runs confirmed the gain.")
            return merge_advice.WITH_CARE, " ".join(reasons), "warn"
        detail = "Fresh runs confirmed the gain, and the held-out workload passed too. Read the diff first."
        return "Yes", detail, "good"
    if verification.status == "incomplete":
        return "Not yet", f"Verification did not finish: {verification.reason}. The result is the baseline.", "warn"
    if verification.status == "rejected":
        return "No", f"Verification rejected it: {verification.reason}. The result is the baseline.", "bad"
    detail = "No gain was kept, so the result is the baseline."
    if series.keeps:
        detail += f" {counted(len(series.keeps), 'tie')} kept: see the commits."
    return "Nothing to merge", detail, "plain"


def _how_much_better(data: ReportData) -> Reply:
    series, verified = data.series, data.verified_evidence
    if not series.baseline:
        return "Not measured", "The baseline has not been measured yet.", "plain"
    metric = data.metric
    before, after = map(metric.show, series.values)
    target = held_out = ""
    if metric.target and data.verification:
        target = f"\nThe target {metric.show_target()} is {wording.target_status(series)}."
    if "held_out" in verified:
        held_out = f"\nHeld-out: {data.describe_change(verified['held_out'])}."
    if data.config.metric.description:
        held_out += f"\nMeasured on {one_line(data.config.metric.description, 600)}."

    if data.improved and (gains := wording.objective_gains(verified.get("tuning"))):
        figures = "\n".join(f"{objective.text}." for objective in verified["tuning"].objectives)
        if "held_out" in verified:
            figures += f"\nHeld-out: {'; '.join(objective.text for objective in verified['held_out'].objectives)}."
        return ", ".join(gains), f"{figures}{target}", "good"
    if data.improved and "tuning" in verified and verified["tuning"].tail_latency:
        held_out = f"\n{verified['tuning'].tail_latency.text}.{held_out}"
    if data.improved and "tuning" in verified:
        values = f"{metric.name} {before} → {after}."
        if not wording.values_agree(series):
            values = (
                f"The percentage compares runs within pairs. The median runs, which are a rougher guide, gave {values}"
            )
        return data.describe_change(verified["tuning"]), f"{values}{held_out}{target}", "good"
    if not series.gains:
        short = "No gain" if data.verification else "No gain yet"
        return short, f"{metric.name} is {before}.{target}", "plain"
    if "tuning" in verified:
        measured = f"Tuning: {data.describe_change(verified['tuning'])}.{held_out}"
    else:
        latest = series.gains[-1]
        measured = f"Trial {latest.number}, the latest gain, measured {data.describe_change(latest)}."
    return "Not confirmed", f"{measured}\nThe baseline's {metric.name} is {before}.{target}", "plain"


def _how_sure(data: ReportData) -> Reply:
    verification = data.verification
    if not verification:
        return "Provisional", "Keeps were chosen on the tuning workload. Verification has yet to test them.", "plain"
    lines = []
    for label, evidence in (("Tuning", verification.tuning), ("Held-out", verification.held_out)):
        interval = data.describe_interval(evidence) if evidence else ""
        if evidence and len(evidence.objectives) > 1:
            noisy = [objective for objective in evidence.objectives if len(set(objective.interval or ())) > 1]
            interval = "; ".join(objective.text for objective in noisy)
        if interval:
            lines.append(f"{label}: {interval}.")
        if evidence and evidence.layouts:
            layouts = counted(evidence.layouts.count, "other code layout")
            lines.append(f"{label}, over {layouts}: {data.metric.show_change(evidence.layouts.ratio)}.")
    if not data.improved:
        lines.append(f"Steps that passed: {wording.step_names(verification.finished)}.")
        short = "Rejected" if verification.status == "rejected" else "Undecided"
        return short, "\n".join(lines), "plain"

    method = data.series.method
    seeds = data.seed_count("tuning") + data.seed_count("held_out")
    source = f"From pairs on {counted(seeds, 'fresh seed')}."
    return *reporting.certainty(method, lines, source), "plain"


def _what_it_costs(data: ReportData) -> Reply:
    ratios, diff = resource_ratios(data), data.diff
    usage = [f"{name[0].upper()}{name[1:]}: {ratio:.2f}× baseline." for name, ratio in ratios.items()]
    detail = "\n".join(usage) or "CPU time and memory have not been verified."
    if diff:
        size = f"{wording.line_counts(*diff.lines)} lines"
        detail += f"\n{counted(len(diff.files), 'file')} changed"
    else:
        size = "Size unknown"
        detail += "\nThe commit is gone"
    resource, worst_ratio = max(ratios.items(), key=lambda item: item[1], default=("", 1.0))
    if worst_ratio > NOTABLE_RATIO:
        if diff:
            detail += f", {size}"
        return f"{worst_ratio:.2f}× {resource}", f"{detail}.", "warn"
    return size, f"{detail}.", "plain"


def _how_well_guarded(data: ReportData) -> Reply:
    series, config = data.series, data.config
    guards = guard_summary.means(series)
    sentences = [f"By {guards}." if guards else "Nothing but the metric guards it."]
    if data.verification:
        sentences += guard_summary.tally(data.verification.guards)
        sentences += guard_summary.compared_inputs(data.verification.behaviour)
        sentences += guard_summary.unexecuted_lines(data.verification.behaviour)
    sentences += guard_summary.gaps_in_checks(series)
    if config.same_behaviour:
        sentences.append("Settings and code paths that no compared input reaches are not covered.")
    tone: Tone = "warn" if guard_summary.doubts(series) or guard_summary.gaps_in_checks(series) else "plain"
    return guard_summary.level(series), " ".join(sentences), tone
