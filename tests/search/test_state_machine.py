"""The life of a series as a state machine: run, interrupt, kill, resume, extend, verify and `--without`.

The repository, the ledger, the loop and the report are real; the benchmark and the proposer are scripted. A kill is
an exception after which nothing is cleaned up. It comes just before, within or just after a write to the ledger.
REFEREE_STATE_EXAMPLES sets the number of series, and makes them random.
"""

import collections
import contextlib
import itertools
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

import offline
from forked import ledger
from projects import Project
from referee.configs.errors import SetupError
from referee.core.judging.judge import Judge
from referee.core.ledger.file import Ledger
from referee.core.ledger.lineage import CandidateState
from referee.core.ledger.series import Series
from referee.core.ledger.spending import spent
from referee.core.model.values import Usage
from referee.core.operations import completion, resume, start
from referee.core.proposers import DONE, Proposal
from referee.core.report import wording
from scripted_series import WITH_HELD_OUT, Costs, propose_with, tree_with

BASE_COST = 1000
EFFECTS = {
    "gain": (-50, -50),
    "worse": (40, 40),
    "gain on tuning only": (-50, 0),
    "loss on held-out": (-60, 400),
    "near miss": (-12, -12),
}
"""What a change adds to the cost on tuning and on held-out. Trial N makes it by writing N.txt."""
IDEAS = ["gain", "gain", "gain", *EFFECTS, "edit trial 1", "repeat trial 1", "done"]
WHEN_EXPLORING = ["worse", "worse", "leap"]
"""A leap gains so much that it beats the best from any parent."""
FAULTS = st.sampled_from(
    [*itertools.product(["kill after", "interrupt", "kill before", "kill within"], [5, 3, 4, 7, 2, 9, 1]), *[None] * 14]
)
"""What goes wrong during a command, and at which of its writes to the ledger."""


class Killed(BaseException):
    pass


class SeriesLife(RuleBasedStateMachine):
    def __init__(self, parent_folder, parallel, search):
        super().__init__()
        self.search = search
        self.parallel = parallel
        self.folder = Path(tempfile.mkdtemp(dir=parent_folder))
        self.patch = pytest.MonkeyPatch()
        self.patch.setenv("REFEREE_HOME", str(self.folder / "home"))
        self.costs = Costs()
        self.paid = collections.Counter()
        self.dones = 0
        self.dropped = {}
        self.confirmed = None
        self.was_killed = False
        self.records = []
        self.files = {}
        propose_with(self.patch, self.propose)
        self.watch_the_judge()

    def teardown(self):
        self.patch.undo()
        shutil.rmtree(self.folder)

    def propose(self, request):
        idea = self.ideas[(request.trial - 1) % len(self.ideas)]
        usage = Usage(cost=1)
        if idea == "done":
            self.dones += 1
            return Proposal(DONE, usage=usage)
        self.paid[request.trial] += 1
        if idea == "edit trial 1":
            files = {"1.txt": f"{-100 - 50 * request.trial} {-100 - 50 * request.trial}\n"}
        elif idea == "leap":
            files = {f"{request.trial}.txt": f"{-200 * request.trial} {-200 * request.trial}\n"}
        elif idea == "repeat trial 1":
            files = {"1.txt": "{} {}\n".format(*EFFECTS[self.ideas[0]])}
        else:
            files = {f"{request.trial}.txt": "{} {}\n".format(*EFFECTS[idea])}
        return Proposal(f"Idea number {request.trial}.", tree_with(request, files), usage=usage)

    def watch_the_judge(self):
        judge = Judge.judge

        def watched(own, request):
            if request.name.startswith("trial-"):
                assert request.trial in self.series.waiting, "a trial that has its verdict is judged again"
                held = self.series.lineage.path(request.reference)
                assert not {trial.number for trial in held} & self.dropped.keys(), "a dropped change is the reference"
                built_on = self.series.lineage.path(request.parent or request.reference)
                assert not {trial.number for trial in built_on} & self.dropped.keys(), "a dropped change is the parent"
            return judge(own, request)

        self.patch.setattr(Judge, "judge", watched)

    @property
    def series(self):
        return Series(self.directory)

    def command(self, function, fault, **arguments):
        """Runs a command on a freshly loaded series, as a new process would."""
        kind, at_write = fault or (None, 0)
        append, writes = Ledger.append, []

        def faulty_append(file, *records):
            writes.append(records)
            if len(writes) != at_write:
                return append(file, *records)
            if kind == "interrupt":
                append(file, *records)
                return signal.raise_signal(signal.SIGINT)
            size = file.path.stat().st_size
            if kind != "kill before":
                append(file, *records)
            if kind == "kill within":
                os.truncate(file.path, max(size, file.path.stat().st_size - 20))
            raise Killed

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Ledger, "append", faulty_append)
            if kind and kind != "interrupt":
                patch.setattr(completion, "finishing_if_interrupted", lambda _: contextlib.nullcontext())
            try:
                function(self.series, self.costs.script, **arguments)
                self.was_killed = False
            except KeyboardInterrupt:
                self.was_killed = False
            except Killed:
                self.was_killed = True

    @initialize(
        first=st.sampled_from(["gain", "gain on tuning only", "loss on held-out"]),
        ideas=st.lists(st.sampled_from(IDEAS), min_size=5, max_size=5),
        commit_each=st.sampled_from([True, False]),
        fault=FAULTS,
    )
    def run(self, first, ideas, commit_each, fault):
        self.ideas = [first, *ideas]
        if self.search == "explore":
            self.ideas[1:1] = WHEN_EXPLORING
        self.project = Project(self.folder / "project")
        self.project.commit({"base.txt": f"{BASE_COST} {BASE_COST}\n"})
        self.project.configure(
            metric=WITH_HELD_OUT,
            proposer={"command": "true", "parallel": self.parallel},
            budget={"trials": 6 if self.search == "explore" else 3, "stall": "unlimited"},
            commit_each=commit_each,
            search=self.search,
        )
        self.directory = start.new(None, {}, self.project.root).directory
        # The first write is the baseline. A series that ends before it is removed, which test_signals.py covers.
        self.command(offline.optimize, fault and (fault[0], fault[1] + 1))

    @rule(wish=st.sampled_from(["without", "extend", "verify", "resume"]), number=st.integers(1, 3), fault=FAULTS)
    def next_command(self, wish, number, fault):
        """One rule, so that every step applies: where the wish is not possible, the series is resumed or extended."""
        series = self.series
        if series.finished and wish in ("verify", "without"):
            standing = series.lineage.standing
            without = [standing[number % len(standing)].number] if wish == "without" and standing else []
            self.verify(without, fault and (fault[0], 1 + fault[1] % 2))  # It writes only twice.
            return
        if not resume.is_resumable(series):
            resume.extend(series, str(number), None)
        self.command(offline.optimize, fault)

    def verify(self, without, fault):
        try:
            self.command(offline.verify, fault, without=without)
        except SetupError as error:
            assert without and "no gain to verify" in str(error)
            assert ledger(self.directory) == self.records
        else:
            assert fault or all(self.series.lineage.state(number) is CandidateState.EXCLUDED for number in without)

    def files_of(self, commit):
        if commit not in self.files:
            lines = self.project.git("grep", "", commit).splitlines()
            self.files[commit] = dict(line.split(":")[1:] for line in lines)
        return dict(self.files[commit])

    @invariant()
    def the_ledger_only_grows(self):
        records = ledger(self.directory)
        assert records[: len(self.records)] == self.records
        self.records = records

    @invariant()
    def what_was_dropped_never_returns(self):
        series = self.series
        assert self.dropped.items() <= series.lineage.drops.items()
        self.dropped = dict(series.lineage.drops)
        assert not {keep.number for keep in series.result_keeps} & self.dropped.keys()
        # Git must agree: the result has the files that its keeps wrote, and no others.
        expected = self.files_of(series.base)
        for keep in series.result_keeps:
            expected |= dict(self.files_of(keep.commit).items() - self.files_of(keep.reference).items())
        assert self.files_of(series.result) == expected
        assert all(last.decision == "keep" for last in series.result_keeps[-1:]), "a stepping stone leads nowhere"
        assert "-60 400" not in expected.values(), "a loss on held-out was delivered"

    @invariant()
    def a_confirmed_result_never_moves_back(self):
        """It loses a change only if that was dropped, and is otherwise an ancestor of each later result."""
        series = self.series
        if self.confirmed:
            commit, numbers = self.confirmed
            if numbers.isdisjoint(series.lineage.drops):
                assert numbers <= {keep.number for keep in series.result_keeps}
                branch = self.project.git("rev-parse", series.started.branch)
                assert self.was_killed or branch == series.result
                if series.config.commit_each:
                    assert self.project.git("merge-base", commit, series.result) == commit
        if series.confirmed:
            self.confirmed = series.result, {keep.number for keep in series.result_keeps}

    @invariant()
    def the_branch_the_json_and_the_report_agree(self):
        series = self.series
        if self.was_killed and resume.is_resumable(series):
            return
        shown, report = series.to_json(), (self.directory / "report.md").read_text()
        assert self.project.git("rev-parse", shown["branch"]) == shown["result"]
        assert shown["result_value"] == sum(int(text.split()[0]) for text in self.files_of(shown["result"]).values())
        assert (shown["status"] == "improved") == (shown["result"] != shown["baseline"])
        assert report.startswith(f"# {wording.headline(series).partition(':')[0]}")
        assert {trial["number"] for trial in shown["trials"] if trial["dropped"]} == series.lineage.drops.keys()
        if shown["status"] == "improved":
            assert f"→ {shown['result_value']:,g}" in report.splitlines()[0]
            rows = [line for line in report.splitlines() if "| kept for " in line or "| a stepping stone" in line]
            assert [int(row.split("|")[1]) for row in rows] == [keep.number for keep in series.result_keeps]

    @invariant()
    def nothing_is_judged_or_paid_for_twice(self):
        assert set(self.paid.values()) <= {1}
        verdicts = [line["number"] for line in self.records if line["type"] == "trial" and line["runs"]]
        assert len(verdicts) == len(set(verdicts))
        if not self.was_killed:
            assert spent(self.series).cost == self.paid.total() + self.dones


@pytest.mark.parametrize(
    ("parallel", "search"),
    [(1, "greedy"), (3, "greedy"), (1, "explore"), pytest.param(3, "explore", marks=pytest.mark.slow)],
)
def test_the_life_of_a_series(tmp_path, parallel, search):
    examples = os.environ.get("REFEREE_STATE_EXAMPLES")
    chosen = settings(
        max_examples=int(examples or (4 if search == "greedy" else 1)),
        stateful_step_count=6,
        derandomize=not examples,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: SeriesLife(tmp_path, parallel, search), settings=chosen)
