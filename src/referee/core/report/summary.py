"""A report's opening: should I merge this, how much better is it, how sure is that, and what does it cost?"""

from referee.core.ledger.folder import is_live
from referee.core.ledger.records import Verification
from referee.core.model.text import counted
from referee.core.report import guarding, wording
from referee.core.report.document import SummaryAnswer, Tone
from referee.core.report.report_data import ReportData, lines

NOTABLE = 1.1
"""A ratio of CPU time or memory above which the cost is pointed out."""


def answers(subject: ReportData) -> list[SummaryAnswer]:
    found = [
        SummaryAnswer("Should I merge this?", *_merge(subject)),
        SummaryAnswer("How much better is it?", *_better(subject)),
    ]
    if subject.series.gains:
        found += [
            SummaryAnswer("How sure is that?", *_sure(subject)),
            SummaryAnswer("What does it cost?", *_cost(subject)),
        ]
        found.append(SummaryAnswer("How well was behaviour guarded?", *_guarded(subject)))
    return found


def _guarded(subject: ReportData) -> tuple[str, str, Tone]:
    series, config = subject.series, subject.config
    levels = {"Compared on many inputs": config.same_behaviour, "Output compared": config.same_output}
    short = next(
        (text for text, applies in levels.items() if applies), "Checks only" if config.checks else "Not at all"
    )
    guards = guarding.guards(series)
    lines = [f"By {guards}." if guards else "Nothing but the metric guards it."]
    lines += guarding.found(subject.verification.behaviour if subject.verification else None) + guarding.slipped(series)
    if config.same_behaviour:
        lines.append("Settings and code paths that no compared input reaches are not covered.")
    return short, " ".join(lines), "warn" if guarding.doubts(series) or guarding.slipped(series) else "plain"


def _merge(subject: ReportData) -> tuple[str, str, Tone]:
    series, verification, config = subject.series, subject.verification, subject.config
    if not verification:
        state = "The series is still running" if is_live(series) else "No process is running this series any more"
        return "Not yet", f"{state}, and nothing counts until it is verified.", "warn"
    if subject.improved:
        doubts = {
            "no held-out workload was measured": not config.metric.held_out,
            **dict.fromkeys(guarding.doubts(series), True),
            "an earlier verification did not confirm it": bool(_unconfirmed(subject)),
        }
        if cautions := [text for text, applies in doubts.items() if applies]:
            return "Yes, with care", f"Fresh runs confirmed the gain, but {', and '.join(cautions)}.", "warn"
        return (
            "Yes",
            "Fresh runs confirmed the gain, and the held-out workload passed too. Read the diff first.",
            "good",
        )
    if verification.status == "incomplete":
        return "Not yet", f"Verification did not finish: {verification.reason}. The result is the baseline.", "warn"
    if verification.status == "rejected":
        return "No", f"Verification rejected it: {verification.reason}. The result is the baseline.", "bad"
    ties = f" {counted(len(series.keeps), 'tie')} kept: see the commits." if series.keeps else ""
    return "Nothing to merge", f"No gain was kept, so the result is the baseline.{ties}", "plain"


def _unconfirmed(subject: ReportData) -> int:
    return sum(each.status != "confirmed" and _tested(each) for each in subject.series.verifications)


def _tested(verification: Verification) -> bool:
    return verification.status != "skipped" and not verification.interrupted


def _better(subject: ReportData) -> tuple[str, str, Tone]:
    series, claims = subject.series, subject.claims
    if not series.baseline:
        return "Not measured", "The baseline has not been measured yet.", "plain"
    metric = subject.metric
    before, after = map(metric.show, series.values)
    met = {True: "is met", False: "is not met", None: "is not shown to be met"}[series.target_met]
    target = f"\nThe target {metric.show_target()} {met}." if metric.target and subject.verification else ""
    held_out = f"\nHeld-out: {subject.change(claims['held_out'])}." if "held_out" in claims else ""
    if subject.improved and "tuning" in claims:
        return subject.change(claims["tuning"]), f"{metric.name} {before} → {after}.{held_out}{target}", "good"
    if not series.gains:
        return "No gain" if subject.verification else "No gain yet", f"{metric.name} is {before}.{target}", "plain"
    if "tuning" in claims:
        seen = f"Tuning: {subject.change(claims['tuning'])}.{held_out}"
    else:
        seen = f"Trial {series.gains[-1].number}, the latest gain, measured {subject.change(series.gains[-1])}."
    return "Not confirmed", f"{seen}\nThe baseline's {metric.name} is {before}.{target}", "plain"


def _sure(subject: ReportData) -> tuple[str, str, Tone]:
    verification, claims = subject.verification, subject.claims
    if not verification:
        return "Provisional", "Keeps were chosen on the tuning workload. Verification has yet to test them.", "plain"
    ranges = [
        f"{label}: {text}."
        for name, label in (("tuning", "Tuning"), ("held_out", "Held-out"))
        if name in claims and (text := subject.interval(claims[name]))
    ]
    if not subject.improved:
        short = "Rejected" if verification.status == "rejected" else "Undecided"
        return short, "\n".join([*ranges, f"Steps that passed: {steps(verification.finished)}."]), "plain"
    method = subject.series.method
    pairs = f"From pairs on {counted(sum(map(subject.seeds, ('tuning', 'held_out'))), 'fresh seed')}."
    if method.noiseless and not ranges:
        return "Exact", f"The metric showed no noise. {pairs}", "plain"
    return "95% confidence", "\n".join([*ranges, pairs, *["Assumes normal noise."] * method.provisional]), "plain"


def steps(names: list[str]) -> str:
    return ", ".join(name.replace("_", "-") for name in names) or "none"


def resources(subject: ReportData) -> dict[str, float]:
    """Ratios to the baseline. Solo pairs come first: on a shared core a command cannot use a second one."""
    found = subject.claims.get("tuning_solo") or subject.claims.get("tuning")
    named = {"CPU time": found.cpu_ratio, "peak memory": found.memory_ratio} if found else {}
    return {name: ratio for name, ratio in named.items() if ratio is not None}


def _cost(subject: ReportData) -> tuple[str, str, Tone]:
    ratios, diff = resources(subject), subject.diff
    used = [f"{name[0].upper()}{name[1:]}: {ratio:.2f}× baseline." for name, ratio in ratios.items()]
    detail = "\n".join(used) or "CPU time and memory have not been verified."
    size = f"{lines(*diff.lines)} lines" if diff else "Size unknown"
    files = f"\n{counted(len(diff.files), 'file')} changed" if diff else "\nThe commit is gone"
    name, ratio = max(ratios.items(), key=lambda item: item[1], default=("", 1.0))
    if ratio > NOTABLE:
        return f"{ratio:.2f}× {name}", f"{detail}{files}{f', {size}' if diff else ''}.", "warn"
    return size, f"{detail}{files}.", "plain"


def warnings(subject: ReportData) -> list[str]:
    series, found = subject.series, []
    if not subject.config.metric.held_out:
        found.append(wording.NO_HELD_OUT if series.gains else "There is no held-out workload.")
    if series.stopped and series.stopped.error:
        found.append(f"The search ended on an error: {series.stopped.error}")
    if len(outcomes := [each.status for each in series.verifications if _tested(each)]) > 1:
        found.append(f"This series was verified {len(outcomes)} times: {', '.join(outcomes)}.")
    found += [f"A smaller gain is on offer. {offer}" for offer in wording.small_gains(series)[:3]]
    for record in (series.started, series.baseline, series.finished):
        found += record.warnings if record else []
    return list(dict.fromkeys(found))
