"""What the guards found out about a commit. The ledger stores these: add fields only, with defaults."""

from typing import Literal

from pydantic import BaseModel

GuardStatus = Literal["passed", "failed", "warned", "skipped"]


class GuardResult(BaseModel, frozen=True):
    name: str = ""
    status: GuardStatus
    detail: str
    """This says what was tried, what was found, or why the guard did not run."""
    example: str = ""
    """This shows a finding in a form that the user can run."""


class BehaviourEvidence(BaseModel, frozen=True):
    """The inputs on which a commit's results were compared with the baseline's."""

    recorded: int = 0
    """This many recorded calls, or input files, gave the baseline's result."""
    varied: int = 0
    """This many variations of them did too."""
    reaching: int | None = None
    """This many of both executed changed code. None if that is not known, or no code changed."""
    left_out: dict[str, int] = {}
    """This counts the inputs that could not be compared, by reason."""
    unexecuted: dict[str, list[int]] | None = None
    """These changed lines were never executed. None if that is not known."""
    checks_watched: bool = True
    """Whether a line that only the checks execute counts as executed."""
    witnesses: list[str] = []
    """These inputs told two versions apart. Each is JSON, and later verdicts try them first."""
    discoveries: list[str] = []
    """These inputs took new branches near the change. Each is JSON, and later searches start from them."""

    @property
    def is_empty(self) -> bool:
        """Whether nothing was compared that reaches the changed code."""
        return not (self.recorded or self.varied) or self.reaching == 0
