"""The real executor: keeps checkouts set up, and runs the evaluator's commands in them."""

import hashlib
import json
import os
import random
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from referee.core.evaluator.definition import Evaluator
from referee.core.judging.request import JudgeRequest, JudgeSite
from referee.core.methods.pairing.comparison import new_seed
from referee.core.methods.pairing.executor import LOG_TAIL, Execution, Side
from referee.core.model.patterns import matches
from referee.core.model.text import listed, tail
from referee.core.model.verdicts import Discard, DiscardReason
from referee.core.readers import Output
from referee.core.system import host, processes, progress
from referee.core.system.clock import Clock
from referee.core.system.disk import require_space
from referee.core.system.environment import user_environment
from referee.core.system.git import Repository
from referee.core.system.home import remove
from referee.core.system.processes import MAX_OUTPUT, Outcome, describe_exit
from referee.core.workspace import service
from referee.core.workspace.checkout import Checkout
from referee.core.workspace.code_layout import CannotVaryLayout, LayoutShims
from referee.core.workspace.cpu_pinning import pinned, without_jvm_notice
from referee.core.workspace.shell import Place, Shell

ORDINARY_SLOTS, LAYOUT_SLOTS = (0, 1, 2), (3, 4)


def build_key(evaluator: Evaluator) -> str:
    """Gives a digest of what a build depends on, beside the tree."""
    config = evaluator.config
    changing = ("_", "OLDPWD", "PWD", "SHLVL")
    environment = sorted((name, value) for name, value in user_environment().items() if name not in changing)
    parts = config.setup, config.scope.hide, config.sandbox, evaluator.carried, environment
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


class LocalExecutor:
    """Runs commands on this host, in checkouts that are reused from request to request."""

    def __init__(self, request: JudgeRequest, site: JudgeSite) -> None:
        self.evaluator = request.evaluator
        self.config = request.evaluator.config
        calibration = request.evaluator.calibration
        repository = Repository.open(site.repository)
        self.repository = repository.with_object_dir(site.objects) if site.objects else repository
        self.shell = Shell(self.config, self.repository, Clock(), site.owner)
        self.shell.deadline = request.seconds
        self.folder = site.folder / ("verify" if request.verifies else "trials")
        self.carried = site.carried
        source = self.evaluator.source(self.repository, site.carried, hidden=request.verifies)
        self.checkouts = [Checkout(source, self.folder / name) for name in "abcde"]  # paths of equal length
        self._layout_shims: dict[int, LayoutShims] = {}
        self.rewrites = set(calibration.rewrites if calibration else ())
        """The baseline itself rewrites these protected files. A candidate that does the same is not blamed."""
        self.memory: dict[str, Any] = {}
        if calibration:
            self.shell.run_timeout = calibration.run_timeout(self.config)

    @classmethod
    @contextmanager
    def opened(cls, request: JudgeRequest, site: JudgeSite) -> Iterator["LocalExecutor"]:
        """Takes over the checkouts of the last request, if that ended cleanly. A verification starts from none."""
        executor = cls(request, site)
        state_file, key = executor.folder / "bench.json", build_key(request.evaluator)
        if request.purpose == "tuning":
            state_file.unlink(missing_ok=True)
        try:
            executor.memory = json.loads(state_file.read_bytes())[key]
        except (OSError, ValueError, KeyError):
            remove(executor.folder)
        executor.folder.mkdir(parents=True, exist_ok=True)
        for checkout in executor.checkouts:
            checkout.reuse_saved()
        yield executor
        with suppress(OSError):  # the verdict stands, and the next request builds anew
            for checkout in executor.checkouts:
                checkout.save_for_reuse()
            state_file.write_text(json.dumps({key: executor.memory}))

    def now(self) -> float:
        return self.shell.clock.now()

    def time_left(self) -> float:
        return self.shell.time_left

    def require_sound(self) -> None:
        require_space(self.folder)

    def side(self, commit: str, *busy: Side) -> Side:
        """Prefers a checkout that already holds the commit."""
        tree = self.repository.tree(commit)
        free = [slot for slot in ORDINARY_SLOTS if slot not in (side.slot for side in busy)]
        return Side(commit, tree, next((slot for slot in free if self.checkouts[slot].tree == tree), free[0]))

    def in_layout(self, commit: str, layout: int, *busy: Side) -> Side:
        slot = next(slot for slot in LAYOUT_SLOTS if slot not in (side.slot for side in busy))
        side, checkout = Side(commit, self.repository.tree(commit), slot, layout), self.checkouts[slot]
        shims = self._layout_shims[slot] = LayoutShims(checkout.path, user_environment())
        was_built = checkout.path.exists()
        if self._links_anew(side, shims):
            return side
        checkout.wipe()
        if was_built and self._links_anew(side, shims):
            return side
        raise CannotVaryLayout("the build links nothing through cc, gcc, clang or go on the PATH")

    def _links_anew(self, side: Side, shims: LayoutShims) -> bool:
        """A benchmark's own command may be what builds it, as with `cargo bench`."""
        shims.switch_to(side.layout)
        self.checkouts[side.slot].tree = None
        self.set_up(side)
        if not shims.has_linked():
            command = next(iter(self.config.metric.workloads().values()))
            (execution,) = self.execute([side], command, new_seed())
            _require(execution.outcome, "the metric's command", command, "crash", side)
        return shims.has_linked()

    def _at(self, side: Side, env: dict[str, str]) -> AbstractContextManager[Place]:
        folder = self.checkouts[side.slot].path
        if not side.layout:
            return self.shell.at(folder, env)
        shims = self._layout_shims[side.slot]
        return self.shell.at(folder, env | shims.variables(), also_writable=[shims.folder])

    def is_warm(self, side: Side) -> bool:
        return self.checkouts[side.slot].warm and self.checkouts[side.slot].tree == side.tree

    def set_up(self, side: Side) -> None:
        checkout = self.checkouts[side.slot]
        if checkout.tree == side.tree:
            return
        checkout.load(side.commit)
        checkout.add_git_dir(side.commit)
        if self.config.setup:
            progress.step("setting up")
            try:
                with self._at(side, {}) as place:
                    outcome = self.setup_place(side, place).run(self.config.setup)
                    _require(outcome, "setup", self.config.setup, "crash", side)
            finally:
                rewritten = checkout.rewritten()
                if checkout.carried.intersection(rewritten):
                    checkout.carried = set()  # to be copied again at the next load
            self._blame(side, rewritten, "its set-up")
        checkout.mark_clean(side.tree)

    def setup_place(self, side: Side, place: Place) -> Place:
        """The user's own set-up runs as the user wrote it. A subclass may confine it."""
        return place

    def can_set_up_again(self, side: Side) -> bool:
        """`uv venv` and `mkdir build` cannot, and every later commit in that checkout would be blamed."""
        if not self.config.setup:
            return True
        self.set_up(side)
        self.checkouts[side.slot].tree = None
        try:
            self.set_up(side)
        except Discard:
            self.checkouts[side.slot].wipe()
            return False
        return True

    @contextmanager
    def place(self, side: Side, seed: int) -> Iterator[Place]:
        """Leaves the checkout as set-up left it. A rewritten protected file outranks any other failure."""
        self.set_up(side)
        env = {"REFEREE_SEED": str(seed), "PYTHONHASHSEED": str(seed), "REFEREE_PADDING": "x" * (seed % 4096)}
        if self.config.service:
            env["REFEREE_PORT"] = str(service.free_port())
        try:
            with self._at(side, env) as place:
                yield place
        except Discard as discard:
            discard.commit = discard.commit or side.commit
            self._blame(side, self.checkouts[side.slot].restore(), "its code")
            raise
        except BaseException:
            self.checkouts[side.slot].invalidate()
            raise
        self._blame(side, self.checkouts[side.slot].restore(), "its code")

    @contextmanager
    def untimed_place(self, commit: str, name: str) -> Iterator[Place]:
        checkout = Checkout(self.checkouts[0].source, self.folder / name)
        try:
            checkout.load(commit)
            checkout.add_git_dir(commit)
            with self.shell.at(checkout.path, {"REFEREE_SEED": "1", "PYTHONHASHSEED": "1"}) as place:
                yield place
        finally:
            checkout.wipe()

    def _blame(self, side: Side, rewritten: list[str], who: str) -> None:
        result_file = [self.config.metric.file] if self.config.metric.file else []
        protected = [
            path for path in rewritten if self.evaluator.scope.protection(path) and not matches(result_file, path)
        ]
        if side.commit == self.evaluator.baseline:
            self.rewrites.update(protected)
        forbidden = [path for path in protected if path not in self.rewrites]
        if forbidden:
            raise Discard("scope", f"{who} rewrote the protected {listed(forbidden)}", commit=side.commit)

    def check(self, side: Side) -> None:
        if not self.config.checks:
            return
        with self.place(side, new_seed()) as place:
            for command in self.config.checks:
                progress.step(f"checking: {command}")
                _require(place.run(command), "the check", command, "check_failed", side)

    def execute(
        self, sides: Sequence[Side], command: str, seed: int, probe: float | None = None, keep_core_busy: bool = False
    ) -> list[Execution]:
        cores = host.measuring_cores(beside_proposers=self.config.proposer.parallel > 1 and not self.config.workers)
        core = random.choice(cores) if len(sides) > 1 else None
        with ExitStack() as stack:
            places = [stack.enter_context(self.place(side, seed)) for side in sides]
            if _is_unconfined_prepared_benchmark(command, places[0]):
                places = [place.confined() for place in places]
            service_config = self.config.service
            servers = [stack.enter_context(service.serving(service_config, places[0]))] if service_config else []
            timeout = self.shell.run_timeout * len(sides)
            jobs = [replace(place.job(command, timeout), measured=True, probe=probe) for place in places]
            outcomes = processes.run(*(pinned(job, core) for job in jobs), beside=servers, ballast=keep_core_busy)
            executions = [
                self._collect(side, place, _without_jvm_notices(outcome), command, seed)
                for side, place, outcome in zip(sides, places, outcomes, strict=True)
            ]
            for server in servers:
                service.require_alive(server, places[0])
                executions = [_with_service(executions[0], server.stop())]
        for side in sides:
            self.checkouts[side.slot].warm = True
        return executions

    def _collect(self, side: Side, place: Place, outcome: Outcome, command: str, seed: int) -> Execution:
        progress.output(command, outcome.stdout + outcome.stderr)
        if place.in_time(outcome).stopped:
            _require(outcome, "the metric's command", command, "crash", side)
        output = Output(outcome.stdout, outcome.stderr, self._result_files(side), outcome.exit_code)
        behaviour = outcome.stdout
        comparer = self.config.same_output
        if isinstance(comparer, str) and (outcome.ok or output.files):
            behaviour = _require(place.run(comparer, measured=True), "same_output", comparer, "crash", side).stdout
        for path in (place.folder, place.temporary):
            behaviour = behaviour.replace(os.fsencode(path), b"<path>")
        if self.config.service:
            behaviour = behaviour.replace(f":{place.env['REFEREE_PORT']}".encode(), b":<port>")
        return Execution(command, seed, outcome, output, behaviour)

    def _result_files(self, side: Side) -> dict[str, bytes]:
        """Reads the result files that this run wrote, and no older ones."""
        if not self.config.metric.file:
            return {}
        checkout = self.checkouts[side.slot]
        contents = {}
        size = 0
        for file in sorted(checkout.path.glob(self.config.metric.file)):
            name = file.relative_to(checkout.path).as_posix()
            if not checkout.wrote(name):
                continue
            size += file.stat().st_size
            if size > MAX_OUTPUT:
                raise Discard("no_metric", f"{name} is over {MAX_OUTPUT // 10**6} MB, the limit", commit=side.commit)
            contents[name] = file.read_bytes()
        return contents


def _is_unconfined_prepared_benchmark(command: str, place: Place) -> bool:
    """A benchmark that `referee prepare` writes today confines itself. One from version 0.1 does not."""
    return "referee-bench/run.py" in command and (place.cwd / "referee-bench/_referee_inside/workload.py").exists()


def _require(outcome: Outcome, what: str, command: str, reason: DiscardReason, side: Side) -> Outcome:
    if not outcome.ok:
        reason = "timeout" if outcome.stopped in ("timeout", "lingering") else reason
        output = tail(outcome.stdout, outcome.stderr, limit=LOG_TAIL)
        raise Discard(reason, f"{what} `{command}` {describe_exit(outcome)}", output, side.commit)
    return outcome


def _without_jvm_notices(outcome: Outcome) -> Outcome:
    return replace(outcome, stdout=without_jvm_notice(outcome.stdout), stderr=without_jvm_notice(outcome.stderr))


def _with_service(execution: Execution, server: Outcome) -> Execution:
    """The server is the code under test, so its CPU time and memory count."""
    own = execution.outcome
    both = replace(own, cpu_time=own.cpu_time + server.cpu_time, peak_memory=own.peak_memory + server.peak_memory)
    return replace(execution, outcome=both)
