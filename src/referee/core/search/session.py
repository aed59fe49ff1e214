"""A series that this process is running: its lock, clock and checkouts."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import filelock

from referee.configs.errors import SetupError
from referee.core import proposers
from referee.core.judging import baseline
from referee.core.judging.bench import Bench
from referee.core.ledger.earlier import earlier_trials
from referee.core.ledger.records import Baseline, Measurements, Record, Stopped, Trial
from referee.core.ledger.series import Series
from referee.core.model.values import StopReason, Usage
from referee.core.operations.start import CARRY, PATCHES
from referee.core.search import history
from referee.core.search import time_limits as limits
from referee.core.search.budget import STOP_FILE, Budget
from referee.core.system import progress
from referee.core.system.clock import Clock, host_lock
from referee.core.system.disk import require_room
from referee.core.system.git import Repository
from referee.core.system.home import remove
from referee.core.workspace import carry
from referee.core.workspace.scratch import Scratch
from referee.core.workspace.shell import Shell, clear_after_crash

WORK = "work"
_open: dict[Path, "Session"] = {}
_held: set[Path] = set()


def is_open(directory: Path) -> bool:
    return directory in _open


def is_held(series: Series) -> bool:
    """By this process."""
    return series.directory in _held


@contextmanager
def holding(series: Series) -> Iterator[None]:
    """The series' lock. One that fails or is interrupted before it has a baseline is removed."""
    if is_held(series):
        yield
        return
    lock = series.lock
    try:
        lock.acquire(timeout=1, blocking=True)  # `show` takes it for an instant
    except filelock.Timeout:
        raise SetupError(f"Series {series.id} is running in another process. `referee stop` ends it.") from None
    try:
        _held.add(series.directory)
        (series.directory / STOP_FILE).unlink(missing_ok=True)  # it was meant for an earlier process
        yield
    except BaseException:
        if series.ledger.path.exists():
            series.refresh()
        if not series.baseline:
            remove(series.directory)
        raise
    finally:
        _held.discard(series.directory)
        lock.release()


class Session:
    def __init__(self, series: Series) -> None:
        self.series, self.config, self.evaluator = series, series.config, series.started.evaluator
        self.repository = Repository.open(Path(series.started.repository))
        self.clock = Clock(series.elapsed)
        self.shell = Shell(self.config, self.repository, self.clock, owner=series.id)
        self.work = series.directory / WORK
        self.only_delivers = bool(series.verification and not series.verification.interrupted)
        """It was resumed when all but the handing over was done."""
        if series.baseline:
            self.shell.run_timeout = series.baseline.limits.run_timeout

    @classmethod
    @contextmanager
    def open(cls, directory: Path) -> Iterator["Session"]:
        """One process at a time. Within that process, a subflow gets the session of its flow."""
        if directory in _open:
            yield _open[directory]
            return
        series = Series(directory)
        with holding(series):
            try:
                series.refresh()
                if (directory / WORK).exists():  # a crash left it
                    clear_after_crash(series.id)
                    remove(directory / WORK)
                _open[directory] = cls(series)
                (directory / WORK).mkdir()
                yield _open[directory]
            finally:
                _open.pop(directory, None)
                remove(directory / WORK)

    @cached_property
    def carried(self) -> Path:
        frozen = self.series.directory / CARRY
        if self.config.carry and not frozen.exists():  # cleaned away, or the series came from another machine
            if changed := self.evaluator.differences(self.repository, self.series.base, self.repository.root):
                raise SetupError(
                    f"The evaluator is no longer that of series {self.series.id}: {changed[0]} has changed."
                )
            carry.copy(self.repository.root, self.work / CARRY, self.config.carry)
            (self.work / CARRY).rename(frozen)  # whole or not at all
        return frozen

    def new_bench(self, name: str, *, hidden: bool = False) -> Bench:
        remove(self.work / name)
        source = self.evaluator.source(self.repository, self.carried, hidden=hidden)
        bench = Bench(self.evaluator, source, self.shell, self.work / name)
        bench.rewrites.update(self.series.baseline.rewrites if self.series.baseline else ())
        return bench

    @cached_property
    def bench(self) -> Bench:
        return self.new_bench("trials")

    @cached_property
    def scratch(self) -> Scratch:
        return Scratch(self.evaluator.source(self.repository, self.carried), self.shell, self.work / "scratch")

    @cached_property
    def proposer(self) -> proposers.Proposer:
        return proposers.make(self.config, self.series.directory / PATCHES)

    @cached_property
    def recalled(self) -> list[Trial]:
        """What earlier series tried. Read once, since that parses their ledgers."""
        return earlier_trials(self.series)

    @property
    def budget(self) -> Budget:
        return Budget(self.series, self.clock.now())

    def record(self, *records: Record) -> None:
        self.series.append(*(record.model_copy(update={"elapsed": self.clock.now()}) for record in records))

    def measure_baseline(self) -> None:
        self.shell.deadline = self.config.budget.time or self.shell.deadline
        try:
            with host_lock(self.clock):
                found, rows = baseline.calibrate(self.bench)
        except SetupError:
            require_room(self.work)
            raise
        derived = limits.derive(self.config, found, self.clock.now())
        self.shell.run_timeout = derived.run_timeout
        self.record(Measurements(stage="baseline", number=0, rows=rows), Baseline(**dict(found), limits=derived))
        self.point_at(self.series.best)

    def point_at(self, commit: str) -> str | None:
        """Moves the series' refs and its branch. Gives a warning if the branch could not follow."""
        self.repository.set_ref(history.ref(self.series, "best"), self.series.best)
        if warning := history.place_branch(self.series, self.repository, commit):
            progress.note(warning)
        return warning

    def stop(self, reason: StopReason, error: str | None = None, usage: Usage | None = None) -> None:
        if not self.series.stopped:
            self.record(Stopped(reason=reason, error=error, usage=usage))

    def may_go_on(self) -> bool:
        """Whether there is another trial to run. If not, records why."""
        if not self.series.stopped and not self.series.pending and (reason := self.budget.stop_reason()):
            self.stop(reason)
        return not self.series.stopped
