"""What a proposer is asked, and what it answers. It never measures, judges or records."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from referee.core.model.values import Usage
from referee.core.workspace.shell import Shell

DONE = "DONE"
UNFINISHED = "(unfinished: the proposer was stopped at {})"
"""The hypothesis of edits that were paid for, and so are judged, though a limit cut them short."""
RETRY_TIME_UNKNOWN = 0.0
"""The `retry_at` of a provider that does not say when it will be back."""


@dataclass(frozen=True)
class ProposalRequest:
    trial: int
    best: str
    brief: Callable[[], str]
    scratch: Callable[[], Path]
    """Sets up a scratch copy of the best. Whatever it holds when the proposer ends is the candidate."""
    shell: Shell
    timeout: float
    cost_left: float = math.inf
    tokens_left: float = math.inf
    aids: Callable[[Path], AbstractContextManager[dict[str, str]]] = lambda _: nullcontext({})
    """Puts what a command may use into a folder, and gives the variables that name it."""


@dataclass(frozen=True)
class Proposal:
    hypothesis: str
    """`DONE` when there are no more ideas."""
    tree: str | None = None
    """The candidate, from a proposer that needs no scratch copy."""
    failure: str | None = None
    fatal: bool = False
    """The failure will not go away, as with a bad key: the series ends at once."""
    retry_at: float | None = None
    """The failure is the provider's and will pass, as a usage limit does: when to ask again, in Unix seconds."""
    output: str = ""
    usage: Usage | None = None
    base: str | None = None
    retry_of: int | None = None
    """The best that it was made from, and the conflict that its proposer was given. Referee fills both in."""


class Proposer(Protocol):
    def propose(self, request: ProposalRequest) -> Proposal: ...
