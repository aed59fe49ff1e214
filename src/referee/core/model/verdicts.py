"""Reasons for a verdict."""

from typing import Literal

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
    "implausible",
    "constraint",
    "worse",
    "small_gain",
    "inconclusive",
]


class Discard(Exception):
    """Ends a step of judging early. It never leaves the judge, which turns it into a verdict."""

    def __init__(
        self, reason: DiscardReason, detail: str, output: str = "", commit: str | None = None, seed: int | None = None
    ) -> None:
        super().__init__(detail)
        self.reason, self.detail, self.output = reason, detail, output
        self.commit, self.seed = commit, seed
        """Whose command failed, and on which seed."""
