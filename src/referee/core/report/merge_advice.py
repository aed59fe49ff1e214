"""Whether a confirmed result can simply be merged, or only with care. The report, the terminal and `--pr` all ask."""

from referee.core.ledger.records import Verification
from referee.core.ledger.series import Series
from referee.core.report import guard_summary

WITH_CARE = "Yes, with care"


def completed_verifications(series: Series) -> list[Verification]:
    return [
        verification
        for verification in series.verifications
        if verification.status != "skipped" and not verification.interrupted
    ]


def warnings(series: Series) -> list[str]:
    """Give the deciding verification's warnings, each in whole sentences. They lead the answer."""
    return [warning.text for warning in series.verification.warnings] if series.verification else []


def cautions(series: Series) -> list[str]:
    """List the gaps in the evidence, each as a clause."""
    clauses = []
    if not series.config.metric.held_out:
        clauses.append("no held-out workload was measured")
    clauses += [f"the gain in {name} did not show on the held-out workload" for name in _tuning_only_gains(series)]
    clauses += guard_summary.doubts(series)
    if any(verification.status != "confirmed" for verification in completed_verifications(series)):
        clauses.append("an earlier verification did not confirm it")
    return clauses


def _tuning_only_gains(series: Series) -> list[str]:
    """With several objectives, the held-out workload may have passed on another one than tuning gained on."""
    verification = series.verification
    if not (verification and verification.tuning and verification.held_out):
        return []
    on_held_out = {objective.name for objective in verification.held_out.objectives if objective.gained}
    on_tuning = [objective.name for objective in verification.tuning.objectives if objective.gained]
    return [name for name in on_tuning if on_held_out and name not in on_held_out]


def reasons_for_care(series: Series) -> list[str]:
    """Give the warnings, and then the cautions in one sentence. With none, the answer is a plain yes."""
    sentences = warnings(series)
    if clauses := cautions(series):
        sentences.append(f"Fresh runs confirmed the gain, but {', and '.join(clauses)}.")
    return sentences
