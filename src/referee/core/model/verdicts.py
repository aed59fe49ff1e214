"""The one vocabulary for a verdict: its reason.

A trial's decision and a verification's status follow from the reason, and a statistical outcome is turned into one.
"""

from typing import Literal, get_args

KeepReason = Literal["gain", "simpler", "tie"]
DiscardReason = Literal[
    "interrupted",
    "proposer_failed",
    "no_change",
    "scope",
    "duplicate",
    "conflict",
    "check_failed",
    "timeout",
    "crash",
    "no_metric",
    "output_changed",
    "side_effect",
    "implausible",
    "constraint",
    "worse",
    "small_gain",
    "inconclusive",
]
Reason = KeepReason | DiscardReason
VerificationStatus = Literal["confirmed", "rejected", "incomplete"]

KEEP_REASONS: tuple[Reason, ...] = get_args(KeepReason)
MEASURED_REASONS: tuple[Reason, ...] = (*KEEP_REASONS, "worse", "small_gain", "inconclusive")
"""These come from the measurements. Any other reason means that a step failed."""
_REASON_OF_OUTCOME: dict[str, Reason] = {
    **{reason: reason for reason in MEASURED_REASONS},
    "confirmed": "gain",
    "within": "tie",
    "rejected": "worse",
    "exceeded": "worse",
    "undecided": "inconclusive",
}


def reason_for(outcome: str) -> Reason:
    """Gives the reason that the outcome of a statistical test stands for."""
    return _REASON_OF_OUTCOME[outcome]


def verification_status(reason: Reason) -> VerificationStatus:
    if reason in KEEP_REASONS:
        return "confirmed"
    return "incomplete" if reason == "inconclusive" else "rejected"


class Discard(Exception):
    """Ends a step of judging early. It never leaves the judge, which turns it into a verdict."""

    def __init__(
        self, reason: DiscardReason, detail: str, output: str = "", commit: str | None = None, seed: int | None = None
    ) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail
        self.output = output
        self.commit = commit
        """This commit's command failed."""
        self.seed = seed
