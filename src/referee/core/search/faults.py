"""What a series records when its host or its provider fails, and how long its budget lets it wait.

`system/retries.py` says what a fault is, and holds the pauses and the loop. A fault is never a trial.
"""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from referee.configs.errors import HostFault, SetupError
from referee.configs.units import format_duration
from referee.core.ledger.folder import STOP_FILE
from referee.core.ledger.records import Stopped, Trouble
from referee.core.ledger.series import Series
from referee.core.model.text import one_line
from referee.core.model.values import StopReason
from referee.core.proposers import Proposal
from referee.core.search.budget import Budget
from referee.core.search.time_limits import finite_or
from referee.core.system import disk, progress, retries

if TYPE_CHECKING:
    from referee.core.search.coordinator import Coordinator

Repair = Callable[["Coordinator"], None]


class HostFaultRecovery:
    """Takes a series through faults of its host. Every step is safe to repeat after a crash, and so after a fault."""

    def __init__(self, coordinator: "Coordinator") -> None:
        self._coordinator = coordinator
        self._series = coordinator.series
        self._failing_since: dict[int, float] = {}
        """When the host first failed, by the number of verdicts that there were by then."""

    def search(self, loop: Callable[[], object], repair: Repair) -> None:
        """A fault that does not pass ends the search, and leaves what it has kept to be verified."""
        try:
            self.run(loop, repair)
        except SetupError as error:
            if not self._series.baseline or self._series.stopped:
                raise
            self._coordinator.interrupt(Stopped(reason="trouble", error=_sentence(str(error)), resumable=True))

    def run(self, work: Callable[[], object], repair: Repair | None = None) -> None:
        def attempt(last_fault: HostFault | None) -> None:
            if last_fault:
                disk.require_space(self._series.directory)
                self._coordinator.record(Trouble(cause=_sentence(str(last_fault))))
                self._coordinator.recall()
                if repair:
                    repair(self._coordinator)
            work()

        retries.through_host_faults(attempt, self._series.directory, self._wait)

    def _wait(self, fault: HostFault) -> bool:
        series, budget = self._series, self._coordinator.budget
        series.refresh()
        verdicts = sum(trial.reason != "interrupted" for trial in series.trials)
        lasted = budget.now - self._failing_since.setdefault(verdicts, budget.now)
        if lasted and (series.directory / STOP_FILE).exists():
            return False
        patience = retries.PATIENCE if budget.config.time else retries.HOST_PATIENCE
        seconds = retries.next_pause(lasted, _time_to_spare(budget), patience=patience)
        if seconds is None:
            return False
        progress.note(f"{_sentence(str(fault))} Trying again in {format_duration(math.ceil(seconds))}.")
        _wait_until(series, time.time() + seconds)
        return True


def _time_to_spare(budget: Budget) -> float:
    """Gives the seconds that can go to waiting, with room left for the work that is due."""
    series, limits = budget.series, budget.limits
    if not series.baseline:
        latest = (budget.config.time or math.inf) / 2
    elif series.stopped:
        latest = limits.time - finite_or(limits.reserve, 0.0) / 2
    else:
        latest = budget.search_ends - finite_or(limits.trial_timeout, 0.0)
    return latest - budget.now


def is_provider_fault(proposal: Proposal) -> bool:
    return proposal.fatal or proposal.retry_at is not None


def records_for(budget: Budget, proposal: Proposal) -> list[Trouble | Stopped]:
    """Gives what to record in the place of a trial: the fault, and the end of the search if it cannot be waited out."""
    cause, now, outage = _sentence(proposal.failure or ""), time.time(), budget.series.outage
    if proposal.fatal or proposal.retry_at is None:
        stopped = Stopped(reason="failures", error=cause, resumable=True)
    else:
        lasted = budget.now - outage[0].elapsed if outage else 0.0
        seconds = retries.next_pause(lasted, _time_to_spare(budget), announced=proposal.retry_at - now)
        if seconds is not None:
            progress.note(f"{cause} Asking again {_describe_moment(now + seconds)}; no trial is spent.")
            return [Trouble(cause=cause, usage=proposal.usage, until=now + seconds)]
        stopped = _given_up(cause, due_back=proposal.retry_at)
    fault = Trouble(cause=cause, usage=proposal.usage)
    return [fault] if budget.series.stopped else [fault, stopped]


def _given_up(cause: str, due_back: float = 0.0) -> Stopped:
    """Gives the end of a search whose provider is still out when the time is up."""
    outlook = f"It is due back {_describe_moment(due_back)}" if due_back > time.time() else "It has not come back"
    error = f"{cause} {outlook}, and the budget allows no more waiting."
    return Stopped(reason="trouble", error=error, resumable=True)


def provider_back_at(series: Series) -> float:
    """Gives the Unix time before which the proposer is not asked."""
    return max((fault.until or 0.0 for fault in series.outage), default=0.0)


def wait_for_provider(series: Series) -> None:
    _wait_until(series, provider_back_at(series))


def _wait_until(series: Series, moment: float) -> None:
    """Waits by the time of day, which goes on while the machine sleeps. `referee stop` ends the wait."""
    while time.time() < moment and not (series.directory / STOP_FILE).exists():
        left = max(moment - time.time(), 0)
        progress.step(f"waiting {format_duration(math.ceil(left))}")
        time.sleep(min(left, 0.5))


def stop_record(series: Series, reason: StopReason) -> Stopped:
    """A search in which the proposer did not work has failed, whichever limit it ran into first."""
    if series.outage and reason == "time":
        return _given_up(series.outage[-1].cause)
    trials, plays_patches = series.trials, bool(series.config.proposer.patches)
    never_worked = bool(trials) and all(trial.reason == "proposer_failed" and not trial.commit for trial in trials)
    if plays_patches:
        has_failed = never_worked and reason == "failures"
    else:
        has_failed = reason == "failures" or (never_worked and reason != "stopped")
    if not has_failed:
        return Stopped(reason=reason)
    cause = trials[-1].detail
    last_line = one_line(trials[-1].output.strip().rpartition("\n")[2], 200)
    if plays_patches and last_line:
        cause += f" ({last_line})"
    summary = "The proposer never worked." if never_worked else "The proposer kept failing."
    return Stopped(reason="failures", error=f"{_sentence(cause)} {summary}", resumable=not plays_patches)


def _sentence(text: str) -> str:
    """Only "the" gets a capital, since a tool's name keeps its case."""
    line = one_line(text, 1000)
    if line.startswith("the "):
        line = f"T{line[1:]}"
    return line if line.endswith(".") else f"{line}."


def _describe_moment(moment: float) -> str:
    seconds = moment - time.time()
    relative = f"in {format_duration(math.ceil(seconds))}"
    if seconds <= 90:
        return relative
    clock_format = "%Y-%m-%d %H:%M" if seconds > 12 * 3600 else "%H:%M"
    return f"{relative}, at {time.strftime(clock_format, time.localtime(moment))}"
