"""Profiles the best commit for the brief. That runs candidate code, and is done once for each best."""

import itertools
import re
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

from referee.configs.units import decode
from referee.core.evaluator.definition import Evaluator
from referee.core.judging.local_executor import LocalExecutor
from referee.core.judging.request import JudgeRequest, JudgeSite
from referee.core.methods.pairing.comparison import new_seed
from referee.core.model.text import one_line, plain, tail
from referee.core.model.verdicts import Discard
from referee.core.proposers import hot_lines
from referee.core.proposers.held_out import HeldOut
from referee.core.system import processes, progress
from referee.core.system.clock import host_lock
from referee.core.system.git import Repository, split_nul
from referee.core.system.processes import Outcome, describe_exit
from referee.core.workspace import service
from referee.core.workspace.checkout import Checkout
from referee.core.workspace.shell import Place, Shell

MAX_CHARACTERS = 3000
_CODE = re.compile(r"\.(pyx?|rs|go|[cm]?[jt]sx?|c|cc|cpp|cu|h|hpp|cs|java|kt|exs?|rb|php|swift|zig|sh|sql)$")
TIME_SHARE = 1 / 3
"""A profile may take this share of the trial's time. The rest is the proposer's and the judge's."""


def of_best(evaluator: Evaluator, site: JudgeSite, best: str, shell: Shell, store: Path) -> str:
    """Returns the best's profile. If none can be taken, it is empty, and the user is told once."""
    command = evaluator.config.profile
    if not command:
        return ""
    stored = store / f"profile-{best[:12]}.txt"
    if not stored.exists():
        request = JudgeRequest(
            evaluator=evaluator, reference=best, candidate=best, purpose="trial", seconds=shell.time_left
        )
        try:
            with host_lock(shell.clock), LocalExecutor.opened(request, site) as executor:
                text = stored.read_text(encoding="utf-8") if stored.exists() else _take(executor, best, command)
                _keep(text, stored)  # This is within the lock, since another proposer may be waiting for it.
        except Discard as failure:
            last_line = one_line(failure.output.rstrip().rpartition("\n")[2], 200)
            progress.note(f"The brief has no profile: {failure.detail}" + (f" ({last_line})." if last_line else "."))
            _keep("", stored)
    return stored.read_text(encoding="utf-8")


def _keep(text: str, stored: Path) -> None:
    if not stored.exists():
        stored.parent.mkdir(exist_ok=True)
        stored.write_text(text, encoding="utf-8", errors="replace")


def hot_spots(profile: str, evaluator: Evaluator, repository: Repository) -> list[str]:
    """Lists the functions of an automatic profile's hottest lines, or else the editable sources, largest first."""
    if hot := re.findall(r"(?m)^ *\d+%  (.+?):\d+ in (\S+):", profile):
        return list(dict.fromkeys(f"{function} in {path}" for path, function in hot))
    rows = (line.split(None, 4) for line in split_nul(repository.run("ls-tree", "-r", "-l", "-z", evaluator.baseline)))
    sizes = {row[4]: int(row[3]) for row in rows if row[3].isdigit() and _CODE.search(row[4])}
    largest = sorted(sizes, key=lambda path: -sizes[path])
    return list(itertools.islice((path for path in largest if not evaluator.scope.protection(path)), 64))


def _take(executor: LocalExecutor, best: str, command: str) -> str:
    if HeldOut(executor.evaluator, executor.repository).named_in(command):
        raise Discard("scope", "`profile` names a held-out workload, which no proposer may see; give it a tuning one")
    side, seed, server = executor.side(best), str(new_seed()), executor.config.service
    executor.set_up(side)
    progress.step("profiling")
    checkout = executor.checkouts[side.slot]
    env = {"REFEREE_SEED": seed} | ({"REFEREE_PORT": str(service.free_port())} if server else {})
    with ExitStack() as stack:
        stack.callback(checkout.restore)
        place = stack.enter_context(executor.shell.at(checkout.path, env))
        if server:
            stack.enter_context(service.serving(server, place))
        run = partial(_run, place, executor.now() + executor.time_left() * TIME_SHARE)
        if command.strip().lower() == "auto":
            return _automatic(executor.evaluator, checkout, place, run)
        outcome = run(command)
        # Profilers put the hottest first.
        text = plain(decode((outcome.stdout.strip() or outcome.stderr)[: MAX_CHARACTERS * 8]))
        for root in (place.folder.resolve(), place.folder):
            text = text.replace(f"{root}/", "")
        return text[:MAX_CHARACTERS]


def _run(place: Place, deadline: float, command: str) -> Outcome:
    timeout = min(max(deadline - place.shell.clock.now(), 0.001), place.shell.run_timeout)
    (outcome,) = processes.run(place.job(command, timeout))
    if not outcome.ok:
        raise Discard("crash", f"its command {describe_exit(outcome)}", tail(outcome.stdout, outcome.stderr))
    return outcome


def _automatic(evaluator: Evaluator, checkout: Checkout, place: Place, run: hot_lines.Run) -> str:
    @cache
    def editable(path: str) -> bool:
        return path in checkout.tracked and not evaluator.scope.protection(path)

    workloads = evaluator.config.metric.workloads().values()
    for profiler in (hot_lines.with_pprof, hot_lines.with_inspector, hot_lines.with_py_spy, hot_lines.with_cprofile):
        if profile := profiler(place, workloads, run, editable):
            return profile
    raise Discard(
        "no_metric",
        "`auto` saw no editable Python, Node or `go test` code run; for other languages, give a profiler's command",
    )
