"""What judging asks of a machine. `LocalExecutor` runs real commands, and `ScriptedExecutor` plays a script."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from referee.core.evaluator.definition import Evaluator
from referee.core.readers import Output
from referee.core.system.git import Repository
from referee.core.system.processes import Outcome
from referee.core.workspace.shell import Place

LOG_TAIL = 50_000


@dataclass(frozen=True)
class Side:
    """One of the commits being compared, and the checkout that holds it."""

    commit: str
    tree: str
    slot: int
    layout: int = 0
    """This seed says where the build puts its functions. With 0, it is the user's own build."""


@dataclass(frozen=True)
class Execution:
    """One run of a metric's command, not yet read."""

    command: str
    seed: int
    outcome: Outcome
    output: Output
    behaviour: bytes
    """`same_output` compares this, with the paths that differ between sides taken out."""


class Executor(Protocol):
    """A command that fails raises `Discard`, and one that the request has no time for `OutOfTime`."""

    evaluator: Evaluator
    repository: Repository
    folder: Path
    """What lasts from one request to the next is kept in it and beside it."""
    carried: Path
    """The paths of the `carry` setting are copied from here."""
    memory: dict[str, Any]
    """These plain values last from request to request."""

    def now(self) -> float: ...

    def time_left(self) -> float: ...

    def side(self, commit: str, *busy: Side) -> Side:
        """Gives a checkout for the commit, other than those of `busy`."""

    def in_layout(self, commit: str, layout: int, *busy: Side) -> Side:
        """Builds the commit with its machine code at other addresses. Raises `CannotVaryLayout` if it cannot."""

    def set_up(self, side: Side) -> None: ...

    def place(self, side: Side, seed: int) -> AbstractContextManager[Place]:
        """Gives a place to run any command in the side's checkout, and restores the checkout afterwards."""

    def untimed_place(self, commit: str, name: str) -> AbstractContextManager[Place]:
        """Gives a place in a new checkout that is not set up, for a build that must never be timed."""

    def check(self, side: Side) -> None: ...

    def require_sound(self) -> None:
        """Raises `HostFault` if a failure may be the machine's, and so is no verdict."""

    def is_warm(self, side: Side) -> bool: ...

    def execute(
        self, sides: Sequence[Side], command: str, seed: int, probe: float | None = None, keep_core_busy: bool = False
    ) -> list[Execution]:
        """Runs the command once in each side. Two sides run at once, in the order given, on one core.

        With `keep_core_busy`, that core stays shared until both have ended.
        """
