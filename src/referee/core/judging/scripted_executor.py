"""An executor that plays a script on a clock of its own, so that verdicts can be tested in milliseconds."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from referee.core.judging.request import JudgeRequest, JudgeSite
from referee.core.methods.pairing.executor import Execution, Side
from referee.core.model.verdicts import Discard
from referee.core.readers import Output
from referee.core.system.clock import Clock, OutOfTime
from referee.core.system.git import Repository
from referee.core.system.processes import Activity, Outcome


@dataclass(frozen=True)
class ScriptedCall:
    """What the script is asked to play."""

    files: dict[str, str]
    command: str
    seed: int
    shared: bool = False


@dataclass(frozen=True)
class ScriptedRun:
    stdout: str = ""
    cpu_time: float = 0.1
    asleep: float = 0.0
    exit_code: int = 0
    peak_memory: int = 10**7
    queued: float = 0.0
    """Seconds for which it waits for a core, as on a busy host."""


class ScriptedClock(Clock):
    """Counts played seconds alone, so that no verdict depends on this machine's speed."""

    def __init__(self) -> None:
        super().__init__()
        self._played = 0.0

    def now(self) -> float:
        return self._played

    def advance(self, seconds: float) -> None:
        self._played += seconds


@dataclass
class Script:
    """Give a `Judge` its `opened` as the executor. Checks are played like any command."""

    play: Callable[[ScriptedCall], ScriptedRun]
    clock: Clock = field(default_factory=ScriptedClock)
    """The seconds that are played are added to it. Give it to the coordinator too."""
    repository: Repository | None = None
    """Default: the site's."""
    memory: dict[str, Any] = field(default_factory=dict)
    files: dict[str, dict[str, str]] = field(default_factory=dict)

    @contextmanager
    def opened(self, request: JudgeRequest, site: JudgeSite) -> Iterator["ScriptedExecutor"]:
        yield ScriptedExecutor(self, request, self.repository or Repository.open(site.repository))


class ScriptedExecutor:
    def __init__(self, script: Script, request: JudgeRequest, repository: Repository) -> None:
        self.script, self.evaluator, self.repository, self.memory = script, request.evaluator, repository, script.memory
        self._seconds, self._spent = request.seconds, 0.0

    def now(self) -> float:
        return self._spent

    def time_left(self) -> float:
        return self._seconds - self._spent

    def side(self, commit: str, *busy: Side) -> Side:
        if (tree := self.repository.tree(commit)) not in self.script.files:
            blobs = self.repository.files(tree).items()
            self.script.files[tree] = {path: self.repository.blob(blob).decode() for path, (_, blob) in blobs}
        return Side(commit, tree, len(busy))

    def set_up(self, side: Side) -> None:
        pass

    def require_sound(self) -> None:
        pass

    def is_warm(self, side: Side) -> bool:
        return False

    def check(self, side: Side) -> None:
        for command in self.evaluator.config.checks:
            if not self.execute([side], command, 0)[0].outcome.ok:
                raise Discard("check_failed", f"the check `{command}` failed", commit=side.commit)

    def execute(
        self, sides: Sequence[Side], command: str, seed: int, probe: float | None = None, ballast: bool = False
    ) -> list[Execution]:
        played = [
            self.script.play(ScriptedCall(self.script.files[side.tree], command, seed, len(sides) > 1))
            for side in sides
        ]
        executions = []
        for each in played:
            wall = sum(min(each.cpu_time, other.cpu_time) for other in played) + each.asleep + each.queued
            seen = Activity(round(wall / probe), round(each.asleep / probe)) if probe else Activity()
            stdout = each.stdout.encode()
            outcome = Outcome(each.exit_code, None, stdout, b"", wall, each.cpu_time, each.peak_memory, seen)
            executions.append(Execution(command, seed, outcome, Output(stdout, exit_code=each.exit_code), stdout))
        took = min(max(each.outcome.wall_time for each in executions), self.time_left())
        self._spent += took
        self.script.clock.advance(took)
        if self.time_left() <= 0:
            raise OutOfTime
        return executions
