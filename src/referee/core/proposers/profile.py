"""Where the best spends its time, for the brief. It is candidate code, and runs once for each best."""

from contextlib import ExitStack
from functools import cache, partial

from referee.configs.units import decode
from referee.core.judging.bench import Side, new_seed
from referee.core.model.text import one_line, plain, tail
from referee.core.model.verdicts import Discard
from referee.core.proposers import hot_lines
from referee.core.proposers.held_out import HeldOut
from referee.core.search.session import Session
from referee.core.system import processes, progress
from referee.core.system.processes import Outcome, ending
from referee.core.workspace import service
from referee.core.workspace.shell import Place

MAX_CHARACTERS = 3000
TIME_SHARE = 1 / 3
"""Of the trial's time. The rest is the proposer's and the judge's."""


def of_best(session: Session) -> str:
    """Empty if there is none to be had, which the user is told once."""
    if not session.config.profile:
        return ""
    stored = session.series.directory / f"output/profile-{session.series.best[:12]}.txt"
    if not stored.exists():
        try:
            text = _take(session, session.config.profile)
        except Discard as failure:
            last_line = one_line(failure.output.rstrip().rpartition("\n")[2], 200)
            progress.note(f"The brief has no profile: {failure.detail}" + (f" ({last_line})." if last_line else "."))
            text = ""
        stored.parent.mkdir(exist_ok=True)
        stored.write_text(text, encoding="utf-8", errors="replace")
    return stored.read_text(encoding="utf-8")


def _take(session: Session, command: str) -> str:
    if HeldOut(session.evaluator, session.repository).named_in(command):
        raise Discard("scope", "`profile` names a held-out workload, which no proposer may see; give it a tuning one")
    side, seed, server = session.bench.side(session.series.best), str(new_seed()), session.config.service
    session.bench.set_up(side)
    progress.step("profiling")
    env = {"REFEREE_SEED": seed} | ({"REFEREE_PORT": str(service.free_port())} if server else {})
    with ExitStack() as stack:
        stack.callback(side.checkout.restore)
        place = stack.enter_context(session.shell.at(side.checkout.path, env))
        if server:
            stack.enter_context(service.serving(server, place))
        run = partial(_run, place, session.clock.now() + session.shell.time_left * TIME_SHARE)
        if command.strip().lower() == "auto":
            return _automatic(session, side, place, run)
        outcome = run(command)
        # Profilers put the hottest first.
        text = plain(decode((outcome.stdout.strip() or outcome.stderr)[: MAX_CHARACTERS * 8]))
        for root in (place.folder.resolve(), place.folder):
            text = text.replace(f"{root}/", "")
        return text[:MAX_CHARACTERS]


def _run(place: Place, deadline: float, command: str) -> Outcome:
    timeout = min(max(deadline - place.shell.clock.now(), 0.001), place.shell.run_timeout)
    if not (outcome := processes.run(place.job(command, timeout))[0]).ok:
        raise Discard("crash", f"its command {ending(outcome)}", tail(outcome.stdout, outcome.stderr))
    return outcome


def _automatic(session: Session, side: Side, place: Place, run: hot_lines.Run) -> str:
    @cache
    def editable(path: str) -> bool:
        return path in side.checkout.tracked and not session.evaluator.scope.protection(path)

    workloads = session.config.metric.workloads().values()
    for profiler in (hot_lines.with_py_spy, hot_lines.with_cprofile):
        if found := profiler(place, workloads, run, editable):
            return found
    raise Discard("no_metric", "`auto` saw no editable Python code run; for other languages, give a profiler's command")
