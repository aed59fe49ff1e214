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
    clauses += guard_summary.doubts(series)
    if any(verification.status != "confirmed" for verification in completed_verifications(series)):
        clauses.append("an earlier verification did not confirm it")
    return clauses


def reasons_for_care(series: Series) -> list[str]:
    """Give the warnings, and then the cautions in one sentence. With none, the answer is a plain yes."""
    sentences = warnings(series)
    if clauses := cautions(series):
        sentences.append(f"Fresh runs confirmed the gain, but {', and '.join(clauses)}.")
    return sentences
