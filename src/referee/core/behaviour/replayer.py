"""The interface for putting calls to one version of the code, and what comes back."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Self

from referee.core.behaviour import secret_stand_ins
from referee.core.behaviour.calls import Call
from referee.core.workspace.shell import Place


@dataclass(frozen=True)
class Version:
    """A commit, and the way to a checkout of it that is set up."""

    commit: str
    place: Callable[[], AbstractContextManager[Place]]


@dataclass(frozen=True)
class CallOutcome:
    digest: str
    seconds: float
    problem: str | None = None
    """This says why the call has no result, if it has none."""
    raises: str | None = None
    detail: str | None = None
    """This is the description as JSON, if it was asked for and is not too large."""
    fingerprint: str = ""
    incomplete: bool = False
    """Part of the result could not be seen. A difference in the rest counts, but agreement does not."""
    leaks: bool = False
    """The call changed what the sentinel calls give, as a global setting does."""
    reached: bool = False
    """A traced call executed changed code."""
    features: list[str] = field(default_factory=list)
    """These are the branches of a traced call, or the kinds of output of a command, that were not seen before."""
    data: Any = None
    """A probe may return figures, which are not compared."""

    @property
    def description(self) -> Any:
        if self.detail:
            return json.loads(self.detail)
        fields = {"problem": self.problem} if self.problem else {"result": f"<too large to show: {self.digest[:8]}>"}
        return {"is": "outcome", "fields": fields}


def confined_without_secrets(place: Place) -> Place:
    return place.with_env(secret_stand_ins.applied(dict(place.env), secret_stand_ins.for_secrets())).confined()


class Replayer(ABC):
    """Replays calls on one version, confined. It keeps its checkout from the first call until it is closed."""

    def __init__(self, version: Version, *, is_baseline: bool, seed: int) -> None:
        self.version, self.is_baseline, self.seed = version, is_baseline, seed
        self.executed: set[tuple[str, int]] = set()
        """These are the changed lines that traced calls have executed, each with its file."""
        self._stack = ExitStack()
        self._place: Place | None = None

    @abstractmethod
    def replay(
        self, calls: Sequence[Call], seconds: float = math.inf, *, detail: bool = False, traced: bool = False
    ) -> list[CallOutcome]:
        """Each call has a `limit` in seconds, and shares a process with its neighbours of the same `group`.

        The outcomes end early once `seconds` are spent, and for a candidate at the first call that hangs.
        """

    def restart(self, seed: int) -> None:
        """Later calls start afresh, with this hash seed and with no instrumentation."""
        self.seed = seed

    @property
    def place(self) -> Place:
        """This place is not confined. It is for the user's own commands."""
        if self._place is None:
            self._place = self._stack.enter_context(self.version.place())
        seeds = {"PYTHONHASHSEED": str(self.seed % 2**32), "REFEREE_SEED": "0", "REFEREE_PADDING": ""}
        return self._place.with_env(seeds)

    @property
    def confined_place(self) -> Place:
        return confined_without_secrets(self.place)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        """Gives the checkout back. A later call takes it again."""
        self.restart(self.seed)
        self._place = None
        self._stack.__exit__(kind, error, traceback)
