"""Whether trouble is waited out, or ends the search. It is the provider's, the host's or the set-up's: no trial's."""

import math
import time

from referee.configs.units import format_duration
from referee.core.ledger.folder import STOP_FILE
from referee.core.ledger.records import Stopped, Trouble
from referee.core.ledger.series import Series
from referee.core.model.text import one_line
from referee.core.model.values import StopReason
from referee.core.proposers import Proposal
from referee.core.search.budget import Budget
from referee.core.system import progress

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 600.0
PATIENCE = 12 * 3600.0
"""For trouble that names no end, where the budget would allow more."""


def pause(budget: Budget, lasted: float, at_least: float = 0.0) -> float | None:
    """Seconds until the next try, which about double. None if the work that is due would no longer fit."""
    series, limits = budget.series, budget.limits
    if not series.baseline:
        latest = (budget.config.time or math.inf) / 2
    elif series.stopped:
        latest = limits.time - _finite(limits.reserve) / 2
    else:
        latest = budget.search_ends - _finite(limits.trial_timeout)
    seconds = max(at_least, min(max(lasted, FIRST_PAUSE), LONGEST_PAUSE))
    return seconds if budget.now + seconds < latest and (at_least > 0 or lasted < PATIENCE) else None


def _finite(seconds: float) -> float:
    return 0.0 if math.isinf(seconds) else seconds


def is_trouble(proposal: Proposal) -> bool:
    return proposal.fatal or proposal.retry_at is not None


def met(budget: Budget, proposal: Proposal) -> list[Trouble | Stopped]:
    """What to record in the place of a trial."""
    cause, now, earlier = sentence(proposal.failure or ""), time.time(), budget.series.outage
    if proposal.fatal or proposal.retry_at is None:
        return [Trouble(cause=cause, usage=proposal.usage), Stopped(reason="failures", error=cause, resumable=True)]
    lasted = budget.now - earlier[0].elapsed if earlier else 0.0
    if seconds := pause(budget, lasted, proposal.retry_at - now):
        progress.note(f"{cause} Asking again {_when(now + seconds)}; no trial is spent.")
        return [Trouble(cause=cause, usage=proposal.usage, until=now + seconds)]
    back = f"It is due back {_when(proposal.retry_at)}" if proposal.retry_at > now else "It has not come back"
    error = f"{cause} {back}, and the budget allows no more waiting."
    return [Trouble(cause=cause, usage=proposal.usage), Stopped(reason="trouble", error=error, resumable=True)]


def sentence(text: str) -> str:
    """A tool's name keeps its case."""
    line = one_line(text, 1000)
    return f"{'T' + line[1:] if line.startswith('the ') else line}{'' if line.endswith('.') else '.'}"


def _when(moment: float) -> str:
    seconds = moment - time.time()
    clock = time.strftime("%Y-%m-%d %H:%M" if seconds > 12 * 3600 else "%H:%M", time.localtime(moment))
    return f"in {format_duration(math.ceil(seconds))}" + f", at {clock}" * (seconds > 90)


def back_at(series: Series) -> float:
    """The proposer is not asked before this Unix time."""
    return max((each.until or 0.0 for each in series.outage), default=0.0)


def wait(series: Series, until: float) -> None:
    """By the time of day, which goes on while the machine sleeps. `referee stop` ends the wait."""
    while (left := until - time.time()) > 0 and not (series.directory / STOP_FILE).exists():
        progress.step(f"waiting {format_duration(math.ceil(left))}")
        time.sleep(min(left, 0.5))


def ending(series: Series, reason: StopReason) -> Stopped:
    """A search in which the proposer did not work has failed, whichever limit it ran into first."""
    trials, patches = series.trials, bool(series.config.proposer.patches)
    if series.outage and reason == "time":
        return Stopped(reason="trouble", error=series.outage[-1].cause, resumable=True)
    never = bool(trials) and all(trial.reason == "proposer_failed" and not trial.commit for trial in trials)
    if (never and reason == "failures") if patches else (reason == "failures" or (never and reason != "stopped")):
        last = one_line(trials[-1].output.strip().rpartition("\n")[2], 200)
        said = f" ({last})" if patches and last else ""
        error = f"{sentence(trials[-1].detail + said)} The proposer {'never worked' if never else 'kept failing'}."
        return Stopped(reason="failures", error=error, resumable=not patches)
    return Stopped(reason=reason)
