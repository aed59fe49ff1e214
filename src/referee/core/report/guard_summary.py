"""Says how well behaviour was guarded, from the evidence that verification gathered."""

from collections.abc import Sequence

from referee.core.ledger.series import Series
from referee.core.model.behaviour import BehaviourEvidence, GuardResult
from referee.core.model.text import counted, listed

_WORST_FIRST = ("failed", "warned", "passed", "skipped")


def _evidence(series: Series) -> BehaviourEvidence | None:
    return series.verification.behaviour if series.verification else None


def _has_compared_behaviour(series: Series) -> bool:
    evidence = _evidence(series)
    return evidence is not None and not evidence.is_empty


def _passed_guards(series: Series) -> list[str]:
    results = series.verification.guards if series.verification else []
    return [result.name for result in results if result.status == "passed"]


def level(series: Series) -> str:
    if _has_compared_behaviour(series):
        return "Compared on many inputs"
    if series.config.same_output:
        return "Output compared"
    if _passed_guards(series):
        return "In part"
    return "Checks only" if series.config.checks else "Not at all"


def means(series: Series) -> str:
    """Names what guarded behaviour. The text is empty if nothing did."""
    config, compared, parts = series.config, [], []
    if config.checks:
        parts.append(counted(len(config.checks), "check"))
    if config.same_output:
        compared.append("outputs")
    if _has_compared_behaviour(series):
        compared.append("behaviour")
    elif passed := _passed_guards(series):
        parts.append(counted(len(passed), "guard"))
    if compared:
        parts.append(f"the comparison of {' and '.join(compared)}")
    return " and ".join(parts)


def guard_rows(results: Sequence[GuardResult]) -> list[tuple[str, str, str]]:
    """Gives each guard's name, status and detail, the worst first. Guards that were skipped alike share a row."""
    names: dict[tuple[str, str], list[str]] = {}
    for result in sorted(results, key=lambda result: _WORST_FIRST.index(result.status)):
        names.setdefault((result.status, result.detail), []).append(result.name)
    return [(", ".join(guards), status, detail) for (status, detail), guards in names.items()]


def guard_lines(results: Sequence[GuardResult], said_elsewhere: str = "") -> list[str]:
    """Gives each row as a line. A finding that is a part of the text `said_elsewhere` is not repeated."""
    lines = []
    for names, status, detail in guard_rows(results):
        is_repeat = status != "passed" and detail in said_elsewhere
        lines.append(f"{names}: {status}" if is_repeat else f"{names}: {status}: {detail}")
    return lines


def tally(results: Sequence[GuardResult]) -> list[str]:
    """Names the guards that ran, by their status."""
    parts = []
    for status in ("failed", "warned", "passed"):
        if names := [result.name for result in results if result.status == status]:
            parts.append(f"{', '.join(names)} {status}")
    return [f"Guards: {'; '.join(parts)}."] if parts else []


def has_failure(results: Sequence[GuardResult]) -> bool:
    return any(result.status == "failed" for result in results)


def compared_inputs(evidence: BehaviourEvidence | None) -> list[str]:
    """Says what was compared, and what was left out."""
    if not evidence or not (evidence.recorded or evidence.varied or evidence.left_out):
        return []
    compared = f"{counted(evidence.recorded, 'input')} and {counted(evidence.varied, 'variation')}"
    left_out = sum(evidence.left_out.values())
    ending = f"; {left_out:,} left out." if left_out else "."
    return [f"The same as the baseline on {compared}{ending}"]


def unexecuted_lines(evidence: BehaviourEvidence | None) -> list[str]:
    if not evidence or evidence.unexecuted is None:
        return []
    if not evidence.unexecuted:
        return ["Every changed line that could be watched was executed."]
    places = [f"{path}:{number}" for path, numbers in evidence.unexecuted.items() for number in numbers]
    subject = "No check or replay" if evidence.checks_watched else "No replay"
    return [f"{subject} executed {counted(len(places), 'changed line')}: {listed(places, 6)}."]


def gaps_in_checks(series: Series) -> list[str]:
    """Names the other candidates that show the checks to have gaps."""
    numbers = [
        str(trial.number)
        for trial in series.trials
        if trial.checks == "passed" and trial.reason in ("output_changed", "side_effect")
    ]
    return [f"Trial {listed(numbers)} passed the checks and still changed behaviour."] if numbers else []


def doubts(series: Series) -> list[str]:
    reasons, evidence = [], _evidence(series)
    if not series.config.same_output and not _has_compared_behaviour(series):
        if _passed_guards(series):
            reasons.append("its results were not compared with the baseline's")
        elif series.config.checks:
            reasons.append("only the checks guard its behaviour")
        else:
            reasons.append("no check guards its behaviour")
    if evidence and evidence.unexecuted:
        reasons.append("some of its changed lines were never executed")
    return reasons
