"""What a challenger leaves behind. The ledger stores these: add fields only, with defaults."""

from pydantic import BaseModel


class ChallengeScript(BaseModel, frozen=True):
    name: str
    """This is safe to use as a file's name."""
    text: str


class Challenge(BaseModel, frozen=True):
    """The scripts with which a challenger tries to break a result."""

    scripts: list[ChallengeScript] = []
    shortfall: str | None = None
    """This says why the challenger did not finish. Its scripts can then fail a result, but not pass it."""
