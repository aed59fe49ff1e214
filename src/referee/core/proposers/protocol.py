"""The interface of a proposer: what it is asked, and what it answers. It never judges or records."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Protocol

from pydantic import AliasChoices, Field

from referee.core.model.values import Usage
from referee.core.workspace.shell import Shell

DONE = "DONE"
UNFINISHED = "(unfinished: the proposer was stopped at {})"
"""Edits that a limit cut short get this hypothesis. They were paid for, so they are still judged."""
RETRY_TIME_UNKNOWN = 0.0
"""This is the `retry_at` of a provider that does not say when it will be back."""


@dataclass(frozen=True)
class ProposalRequest:
    """What a proposer works from. The costly parts are functions, so one that needs none of them pays nothing."""

    trial: int
    best: str
    brief: Callable[[], str]
    scratch: Callable[[], Path]
    """Calling this sets up a scratch copy of the best. Whatever it holds when the proposer ends is the candidate."""
    shell: Shell
    timeout: float
    cost_left: float = math.inf
    tokens_left: float = math.inf
    provide_tools: Callable[[Path], AbstractContextManager[dict[str, str]]] = lambda _: nullcontext({})
    """This puts the preview script and earlier diffs into a folder, and yields the variables that point to them."""
    instructions: str | None = None
    """The built-in agent gets this system prompt in the place of its own, if its task is not to make a change."""


@dataclass(frozen=True)
class Proposal:
    """A proposer's answer for one trial: a change, a failure, or that it has no more ideas."""

    hypothesis: str
    """It is `DONE` when there are no more ideas."""
    tree: str | None = None
    """This is the candidate's git tree. A proposer that edits the scratch copy leaves it for Referee to fill in."""
    failure: str | None = None
    fatal: bool = False
    """The failure will not go away, as with a bad key: the series ends at once."""
    retry_at: float | None = None
    """For a failure that will pass, such as a usage limit, this is when to ask again, in Unix seconds."""
    output: str = ""
    usage: Usage | None = None
    base: str | None = None
    """This is the commit that the change was made from. Referee fills it in."""
    retry_of: Annotated[int | None, Field(validation_alias=AliasChoices("retry_of", "takes_up"))] = None
    """This is the conflicting trial that the proposer was asked to redo. Referee fills it in."""


class Proposer(Protocol):
    def propose(self, request: ProposalRequest) -> Proposal: ...
