"""Keeps a fault of the host or the set-up from becoming a candidate's verdict."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager

from referee.configs.errors import HostFault, SetupError
from referee.configs.units import format_duration
from referee.core.judging.request import JudgeRequest, JudgeSite, Judgment
from referee.core.methods.pairing.comparison import new_seed
from referee.core.methods.pairing.executor import Executor
from referee.core.model.text import one_line, tail
from referee.core.model.verdicts import Discard
from referee.core.system import disk, progress
from referee.core.system.clock import Clock, OutOfTime
from referee.core.system.host_monitor import HostMonitor

MOST_SUSPENSIONS, MOST_DOUBTS = 10, 2
_SIGNS = re.compile(
    rf"{disk.FULL_DISK_MESSAGE.pattern}|cannot allocate memory|too many open files|input/output error|stale file handle"
    r"|fork: .{0,10}resource temporarily|ended by signal 9\b|exited with status (137|127)\b"
)
Opener = Callable[[JudgeRequest, JudgeSite], AbstractContextManager[Executor]]


def judged(
    request: JudgeRequest, site: JudgeSite, attempt: Callable[[JudgeRequest], Judgment], opened: Opener
) -> Judgment:
    """A candidate can fill a disk or run out of memory by itself. It is blamed if it does so again and again, while
    the reference works."""
    clock = Clock()

    def rest() -> JudgeRequest:
        return request.model_copy(update={"seconds": request.seconds - clock.now()})

    judgment, doubt = _undisturbed(request, site, attempt)
    if not doubt and request.purpose == "trial" and judgment.verdict and judgment.verdict.reason == "check_failed":
        _require_working_reference(rest(), site, opened, measure=False)
    for _ in range(MOST_DOUBTS):
        if not doubt:
            break
        _require_working_reference(rest(), site, opened, measure=True)
        progress.note(f"Judging again, since the host may be at fault: {doubt}.")
        again, doubt = _undisturbed(rest(), site, attempt)
        if not again.failed and again.verdict and again.verdict.reason == "timeout":
            break
        judgment = again
    return judgment


def _undisturbed(
    request: JudgeRequest, site: JudgeSite, attempt: Callable[[JudgeRequest], Judgment]
) -> tuple[Judgment, str | None]:
    """A judgment during which the host never stood still, and a reason to doubt it."""
    for _ in range(MOST_SUSPENSIONS):
        disk.require_space(site.folder)
        try:
            with HostMonitor(site.folder) as monitor:
                judgment = attempt(request)
        except SetupError:  # as a baseline's failures are
            if monitor.full_disk:
                raise disk.no_space_error(monitor.full_disk) from None
            if not monitor.suspended:
                raise
        if not monitor.suspended:
            return judgment, "the disk was full" if monitor.full_disk else _sign(judgment)
        progress.note(f"Judging again, since Referee was suspended for {format_duration(monitor.suspended)}.")
    raise HostFault(f"Referee was suspended in each of {MOST_SUSPENSIONS} tries to measure. The host may be swapping.")


def _sign(judgment: Judgment) -> str | None:
    verdict = judgment.verdict
    found = verdict and verdict.decision != "keep" and _SIGNS.search(f"{verdict.output}\n{verdict.detail}")
    return found[0] if found else None


def _require_working_reference(request: JudgeRequest, site: JudgeSite, opened: Opener, *, measure: bool) -> None:
    """It worked when it became the reference, so what fails now is the fault of no commit."""
    disk.require_space(site.folder)
    with opened(request, site) as executor:
        try:
            side = executor.side(request.reference)
            executor.set_up(side)
            if request.purpose != "gate":  # a gate's candidate may be what mends the base's checks
                executor.check(side)
            for command in list(request.evaluator.config.metric.workloads().values())[:measure]:
                outcome = executor.execute([side], command, new_seed())[0].outcome
                said = f"exited with status {outcome.exit_code}", tail(outcome.stdout, outcome.stderr)
                if not outcome.ok and _SIGNS.search("\n".join(said)):
                    raise Discard("crash", f"the metric's command `{command}` {said[0]}", said[1])
        except OutOfTime:
            pass
        except Discard as discard:
            last = one_line(discard.output.strip().rpartition("\n")[2], 200)
            raise HostFault(
                f"The host or the set-up is broken: on {request.reference[:10]}, which worked before, "
                f"{discard.detail}{f' ({last})' if last else ''}."
            ) from None
