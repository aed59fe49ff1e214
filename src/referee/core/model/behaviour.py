"""How well a commit's behaviour was guarded. The ledger stores it: add fields only, with defaults."""

from pydantic import BaseModel


class Guarded(BaseModel, frozen=True):
    recorded: int = 0
    """How many recorded calls, or input files, gave the baseline's result."""
    varied: int = 0
    """And how many variations of them."""
    left_out: dict[str, int] = {}
    """How many could not be compared, by reason."""
    unexecuted: dict[str, list[int]] | None = None
    """The changed lines of Python that no check or replay executed, by file. None if that is not known."""
    witnesses: list[str] = []
    """Inputs that told two versions apart, each as JSON. Later cases try them first."""
