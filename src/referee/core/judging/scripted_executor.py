"""An executor that plays a script on a clock of its own, so that verdicts can be tested in milliseconds."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from referee.core.judging.request import JudgeRequest, JudgeSite
from referee.core.methods.pairing.executor import Execution, Side
from referee.core.model.verdicts import Discard
from referee.core.readers import Output
from referee.core.system.clock import Clock, OutOfTime
from referee.core.system.git import Repository
from referee.core.system.processes import Activity, Outcome
from referee.core.workspace.shell import Place


@dataclass(frozen=True)
class ScriptedCall:
    """The run that the script is asked to play: a command, in a commit with these files."""

    files: dict[str, str]
    command: str
    seed: int
    shared: bool = False
    """Whether the other side runs at the same time, on the same core."""
    layout: int = 0


@dataclass(frozen=True)
class ScriptedRun:
    """What the script says that a run printed and used."""

    stdout: str = ""
    cpu_time: float = 0.1
    asleep: float = 0.0
    exit_code: int = 0
    peak_memory: int = 10**7
    queued: float = 0.0
    """It waits this many seconds for a core, as on a busy host."""
    in_children: float = 0.0
    """This much of `cpu_time` is spent in child processes."""
    in_parallel: float = 0.0
    """For this many seconds, more than one of its threads wants a core."""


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
    """Stands in for a machine: give a `Judge` its `opened` as the executor. Checks are played like any command."""

    play: Callable[[ScriptedCall], ScriptedRun]
    clock: Clock = field(default_factory=ScriptedClock)
    """The seconds that are played are added to this clock. Give it to the coordinator too."""
    repository: Repository | None = None
    """With none, the site's repository is opened."""
    memory: dict[str, Any] = field(default_factory=dict)
    files: dict[str, dict[str, str]] = field(default_factory=dict)
    """This caches the text of each tree's files."""

    @contextmanager
    def opened(self, request: JudgeRequest, site: JudgeSite) -> Iterator["ScriptedExecutor"]:
        yield ScriptedExecutor(self, request, self.repository or Repository.open(site.repository))


class ScriptedExecutor:
    def __init__(self, script: Script, request: JudgeRequest, repository: Repository) -> None:
        self.script = script
        self.evaluator = request.evaluator
        self.repository = repository
        self.folder = self.carried = repository.root
        self.memory = script.memory
        self._seconds = request.seconds
        self._spent = 0.0

    def now(self) -> float:
        return self._spent

    def time_left(self) -> float:
        return self._seconds - self._spent

    def side(self, commit: str, *busy: Side) -> Side:
        tree = self.repository.tree(commit)
        if tree not in self.script.files:
            blobs = self.repository.files(tree).items()
            self.script.files[tree] = {path: self.repository.blob(blob).decode() for path, (_, blob) in blobs}
        return Side(commit, tree, len(busy))

    def in_layout(self, commit: str, layout: int, *busy: Side) -> Side:
        return replace(self.side(commit, *busy), layout=layout)

    def set_up(self, side: Side) -> None:
        pass

    def place(self, side: Side, seed: int) -> AbstractContextManager[Place]:
        raise NotImplementedError("A script has no checkouts, so no guard can run on it.")

    def untimed_place(self, commit: str, name: str) -> AbstractContextManager[Place]:
        raise NotImplementedError("A script has no checkouts, so no guard can run on it.")

    def require_sound(self) -> None:
        pass

    def is_warm(self, side: Side) -> bool:
        return False

    def check(self, side: Side) -> None:
        for command in self.evaluator.config.checks:
            outcome = self.execute([side], command, 0)[0].outcome
            if not outcome.ok:
                raise Discard("check_failed", f"the check `{command}` failed", outcome.stdout.decode(), side.commit)

    def execute(
        self,
        sides: Sequence[Side],
        command: str,
        seed: int,
        probe: float | None = None,
        keep_core_busy: bool = False,
    ) -> list[Execution]:
        shared = len(sides) > 1
        calls = [ScriptedCall(self.script.files[side.tree], command, seed, shared, side.layout) for side in sides]
        played = [self.script.play(call) for call in calls]
        executions = []
        for run in played:
            outcome = _outcome(run, played, probe)
            output = Output(outcome.stdout, exit_code=run.exit_code)
            executions.append(Execution(command, seed, outcome, output, outcome.stdout))
        took = min(max(execution.outcome.wall_time for execution in executions), self.time_left())
        self._spent += took
        self.script.clock.advance(took)
        if self.time_left() <= 0:
            raise OutOfTime
        return executions


def _outcome(run: ScriptedRun, on_the_core: list[ScriptedRun], probe_interval: float | None) -> Outcome:
    wall_time = sum(min(run.cpu_time, other.cpu_time) for other in on_the_core) + run.asleep + run.queued
    activity = Activity()
    if probe_interval:
        busiest = max(run.cpu_time - run.in_children, run.in_children)
        samples, waiting = round(wall_time / probe_interval), round(run.asleep / probe_interval)
        parallel = round(run.in_parallel / probe_interval)
        activity = Activity(samples, waiting, parallel, busiest_thread=busiest, busiest_process=busiest)
    return Outcome(run.exit_code, None, run.stdout.encode(), b"", wall_time, run.cpu_time, run.peak_memory, activity)
