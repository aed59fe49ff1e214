"""Keeps checkouts set up, and runs the evaluator's commands in them."""

import os
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from referee.core.evaluator.frozen import Evaluator
from referee.core.model.patterns import matches
from referee.core.model.text import listed, tail
from referee.core.model.verdicts import Discard, DiscardReason
from referee.core.readers import Output
from referee.core.system import processes, progress
from referee.core.system.processes import MAX_OUTPUT, Outcome, ending
from referee.core.workspace import service
from referee.core.workspace.checkout import Checkout, Source
from referee.core.workspace.shell import Place, Shell

MAX_SEED = 2**31 - 1
LOG_TAIL = 50_000


class Remember(Protocol):
    """Gives what `compute` gave for this key before, or computes it. A failure is raised, and so never kept."""

    def __call__(self, key: str, compute: Callable[[], Any]) -> Any: ...


def compute_always(key: str, compute: Callable[[], Any]) -> Any:
    return compute()


def new_seed() -> int:
    # Ten digits always, so that the seed does not change the environment's size.
    return random.SystemRandom().randint(10**9, MAX_SEED)


@dataclass(frozen=True)
class Side:
    commit: str
    tree: str
    checkout: Checkout


@dataclass(frozen=True)
class Execution:
    """One run of a metric's command, not yet read."""

    command: str
    outcome: Outcome
    output: Output
    behaviour: bytes
    """What `same_output` compares, with the paths that differ between sides taken out."""


class Bench:
    def __init__(self, evaluator: Evaluator, source: Source, shell: Shell, folder: Path) -> None:
        self.evaluator, self.config, self.repository, self.shell = evaluator, evaluator.config, source.repository, shell
        self.checkouts = [Checkout(source, folder / name) for name in "abc"]  # paths of equal length
        self.rewrites: set[str] = set()
        """Protected files that the baseline itself rewrites. A candidate that does the same is not blamed."""
        self.remember: Remember = compute_always

    def side(self, commit: str, *busy: Side) -> Side:
        """A checkout for the commit, other than those of `busy`: one that holds it already, if there is one."""
        tree = self.repository.tree(commit)
        free = [each for each in self.checkouts if each not in (side.checkout for side in busy)]
        return Side(commit, tree, next((each for each in free if each.tree == tree), free[0]))

    def set_up(self, side: Side) -> None:
        checkout = side.checkout
        if checkout.tree == side.tree:
            return
        checkout.load(side.commit)
        checkout.lend_history(side.commit)
        if self.config.setup:
            progress.step("setting up")
            try:
                with self.shell.at(checkout.path) as place:
                    _require(place.run(self.config.setup), "setup", self.config.setup, "crash", side)
            finally:
                rewritten = checkout.rewritten()
                if checkout.carried.intersection(rewritten):
                    checkout.carried = set()  # to be copied again at the next load
            self._blame(side, rewritten, "its set-up")
        checkout.settle(side.tree)

    @contextmanager
    def place(self, side: Side, seed: int) -> Iterator[Place]:
        """Leaves the checkout as set-up left it. A rewritten protected file outranks any other failure."""
        self.set_up(side)
        env = {"REFEREE_SEED": str(seed), "PYTHONHASHSEED": str(seed), "REFEREE_PADDING": "x" * (seed % 4096)}
        if self.config.service:
            env["REFEREE_PORT"] = str(service.free_port())
        try:
            with self.shell.at(side.checkout.path, env) as place:
                yield place
        except Discard as discard:
            discard.commit = discard.commit or side.commit
            self._blame(side, side.checkout.restore(), "its code")
            raise
        except BaseException:
            side.checkout.forget()
            raise
        self._blame(side, side.checkout.restore(), "its code")

    def _blame(self, side: Side, rewritten: list[str], who: str) -> None:
        result_file = [self.config.metric.file] if self.config.metric.file else []
        protected = [
            path for path in rewritten if self.evaluator.scope.protection(path) and not matches(result_file, path)
        ]
        if side.commit == self.evaluator.baseline:
            self.rewrites.update(protected)
        elif forbidden := [path for path in protected if path not in self.rewrites]:
            raise Discard("scope", f"{who} rewrote the protected {listed(forbidden)}", commit=side.commit)

    def check(self, side: Side) -> None:
        if not self.config.checks:
            return
        with self.place(side, new_seed()) as place:
            for command in self.config.checks:
                progress.step(f"checking: {command}")
                _require(place.run(command), "the check", command, "check_failed", side)

    def execute(self, sides: Sequence[Side], command: str, seed: int, *, probe: bool = False) -> list[Execution]:
        """Runs the command once in each side. Two sides run at once, in the order given, on one core."""
        core = random.choice(list(os.sched_getaffinity(0))) if len(sides) > 1 else None
        with ExitStack() as stack:
            places = [stack.enter_context(self.place(side, seed)) for side in sides]
            wanted = self.config.service
            servers = [stack.enter_context(service.serving(wanted, places[0]))] if wanted else []
            timeout = self.shell.run_timeout * len(sides)
            jobs = [replace(place.job(command, timeout), core=core, measured=True, probe=probe) for place in places]
            outcomes = processes.run(*jobs, beside=servers)
            executions = [self._collect(*each, command) for each in zip(sides, places, outcomes, strict=True)]
            for server in servers:
                service.require_alive(server, places[0])
                executions = [_with_service(executions[0], server.stop())]
        for side in sides:
            side.checkout.warm = True
        return executions

    def _collect(self, side: Side, place: Place, outcome: Outcome, command: str) -> Execution:
        progress.output(command, outcome.stdout + outcome.stderr)
        if place.in_time(outcome).stopped:
            _require(outcome, "the metric's command", command, "crash", side)
        output = Output(outcome.stdout, outcome.stderr, self._result_files(side), outcome.exit_code)
        behaviour = outcome.stdout
        if isinstance(comparer := self.config.same_output, str) and (outcome.ok or output.files):
            behaviour = _require(place.run(comparer, measured=True), "same_output", comparer, "crash", side).stdout
        for path in (place.folder, place.temporary):
            behaviour = behaviour.replace(os.fsencode(path), b"<path>")
        if port := place.env.get("REFEREE_PORT") if self.config.service else None:
            behaviour = behaviour.replace(f":{port}".encode(), b":<port>")
        return Execution(command, outcome, output, behaviour)

    def _result_files(self, side: Side) -> dict[str, bytes]:
        """Only those that this run wrote."""
        found, size = {}, 0
        for file in sorted(side.checkout.path.glob(self.config.metric.file)) if self.config.metric.file else ():
            name = file.relative_to(side.checkout.path).as_posix()
            if side.checkout.wrote(name):
                if (size := size + file.stat().st_size) > MAX_OUTPUT:
                    raise Discard(
                        "no_metric", f"{name} is over {MAX_OUTPUT // 10**6} MB, the limit", commit=side.commit
                    )
                found[name] = file.read_bytes()
        return found


def _require(outcome: Outcome, what: str, command: str, reason: DiscardReason, side: Side) -> Outcome:
    if not outcome.ok:
        reason = "timeout" if outcome.stopped in ("timeout", "lingering") else reason
        output = tail(outcome.stdout, outcome.stderr, limit=LOG_TAIL)
        raise Discard(reason, f"{what} `{command}` {ending(outcome)}", output, side.commit)
    return outcome


def _with_service(execution: Execution, server: Outcome) -> Execution:
    """The server is the code under test, so its CPU time and memory count."""
    own = execution.outcome
    both = replace(own, cpu_time=own.cpu_time + server.cpu_time, peak_memory=own.peak_memory + server.peak_memory)
    return replace(execution, outcome=both)
