"""Runs the proposer for one trial. A proposal that was paid for is saved to disk before it is returned."""

import math
import posixpath
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from pydantic import TypeAdapter

from referee.configs.errors import HostFault, SetupError
from referee.configs.loader import DEFAULT_NAMES
from referee.core import proposers
from referee.core.evaluator.definition import Evaluator
from referee.core.judging.request import JudgeSite
from referee.core.ledger.folder import PATCHES, UNRECORDED
from referee.core.model.text import plain
from referee.core.model.values import FrozenModel
from referee.core.proposers import brief, outages, profile, try_script
from referee.core.proposers.held_out import HeldOut
from referee.core.proposers.protocol import Proposal, ProposalRequest
from referee.core.system import host, progress
from referee.core.system.clock import Clock, OutOfTime
from referee.core.system.git import Repository
from referee.core.system.host_monitor import HostMonitor
from referee.core.system.signals import defer_signals
from referee.core.workspace.checkout import CheckoutSource
from referee.core.workspace.scratch_copy import Scratch
from referee.core.workspace.shell import Shell

_PROPOSAL_JSON = TypeAdapter(Proposal)
_FINISHED_FILE = "proposal.json"
_INTERRUPTED_FILE = "edits.json"


class Assignment(FrozenModel):
    """Everything that is needed to get one trial's proposal, as plain data."""

    evaluator: Evaluator
    site: JudgeSite
    directory: Path
    """This is the series' folder."""
    number: int
    best: str
    """The proposer starts from this commit."""
    to_beat: str | None = None
    """The candidate is judged against this commit. Only a search that explores starts from another."""
    brief: str
    """The profile is added to this later, because taking it means running the code."""
    copy_number: int = 0
    """Proposers that work at once are numbered from 0, and each has its own scratch copy."""
    diffs: dict[str, str] = {}
    """Each earlier trial's diff is headed by its verdict."""
    retry_of: int | None = None
    config_file: str | None = None
    """This is the config's path within the repository."""
    seconds: float = math.inf
    cost_left: float = math.inf
    tokens_left: float = math.inf


def propose(assignment: Assignment) -> Proposal:
    """Run the configured proposer. Its failure comes back as a proposal; only a fault of the host is raised."""
    workspace = ProposerWorkspace(assignment)
    trial_folder = assignment.directory / UNRECORDED / str(assignment.number)
    progress.step("proposing")
    try:
        with HostMonitor(assignment.directory) as monitor, _core_restriction(assignment.evaluator):
            proposer = proposers.make(assignment.evaluator.config, assignment.directory / PATCHES)
            proposal = proposer.propose(workspace.request())
    except OutOfTime:
        proposal = Proposal("", failure="the trial's time ran out before the proposer could work")
    except HostFault:
        raise
    except SetupError as error:
        proposal = Proposal("", failure=str(error), fatal=True)
    except BaseException as error:
        interrupted = not isinstance(error, Exception)
        if interrupted:
            with defer_signals(deliver=False):
                edits = Proposal("", workspace.scratch.close(), base=assignment.best)
                _save(edits, trial_folder / _INTERRUPTED_FILE)
        raise
    proposal = outages.retry_if_host_failed(proposal, monitor)
    with defer_signals():
        proposal = replace(
            proposal,
            hypothesis=plain(proposal.hypothesis),
            failure=proposal.failure and plain(proposal.failure),
            output=plain(proposal.output),
            tree=proposal.tree or workspace.scratch.close(),
            base=assignment.best,
            retry_of=assignment.retry_of,
        )
        _save(proposal, trial_folder / _FINISHED_FILE)
    return proposal


def unrecorded_proposals(directory: Path, *, finished: bool) -> dict[int, Proposal]:
    """Load, by trial number, the proposals that did not reach the ledger.

    With `finished=False`, load the edits of proposers that were interrupted instead.
    """
    files = directory.glob(f"{UNRECORDED}/*/{_FINISHED_FILE if finished else _INTERRUPTED_FILE}")
    proposals = {int(file.parent.name): _PROPOSAL_JSON.validate_json(file.read_bytes()) for file in files}
    return dict(sorted(proposals.items()))


def _save(proposal: Proposal, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".part")
    draft.write_bytes(_PROPOSAL_JSON.dump_json(proposal))
    draft.replace(file)


def _core_restriction(evaluator: Evaluator) -> AbstractContextManager[object]:
    """Keep the proposer off the measuring core if another trial may be timed on this host meanwhile."""
    config, calibration = evaluator.config, evaluator.calibration
    shares_host = config.proposer.parallel > 1 and not config.workers
    if shares_host and calibration and calibration.metric.is_time:
        return host.avoid_measuring_core()
    return nullcontext()


class ProposerWorkspace:
    """The scratch copy, the brief and the tools of one proposer. Each is prepared only if the proposer asks for it."""

    def __init__(self, assignment: Assignment) -> None:
        evaluator, site = assignment.evaluator, assignment.site
        assert evaluator.calibration
        self.assignment = assignment
        self.config = evaluator.config
        self.repository = Repository.open(site.repository)
        self.judge_cores = host.cores()
        self.shell = Shell(self.config, self.repository, Clock(), site.owner)
        self.shell.deadline = assignment.seconds
        self.shell.run_timeout = evaluator.calibration.run_timeout(self.config)
        folder = site.folder / f"scratch{assignment.copy_number or ''}"
        self.scratch = Scratch(self._checkout_source(), self.shell, folder)

    def request(self) -> ProposalRequest:
        assignment = self.assignment
        return ProposalRequest(
            trial=assignment.number,
            best=assignment.best,
            brief=cache(self._full_brief),
            scratch=lambda: self.scratch.open(assignment.best),
            shell=self.shell,
            timeout=self.config.proposer.timeout,
            cost_left=assignment.cost_left,
            tokens_left=assignment.tokens_left,
            provide_tools=self._provide_tools,
        )

    @cached_property
    def _held_out(self) -> HeldOut:
        return HeldOut(self.assignment.evaluator, self.repository)

    def _checkout_source(self) -> CheckoutSource:
        """Hide committed config files too, because they would give the held-out command away."""
        source = self.assignment.evaluator.source(self.repository, self.assignment.site.carried)
        if not self.config.metric.held_out:
            return source

        def hides(path: str) -> bool:
            is_config = path == self.assignment.config_file or posixpath.basename(path) in DEFAULT_NAMES
            return is_config or bool(source.hides and source.hides(path))

        return replace(source, hides=hides)

    def _full_brief(self) -> str:
        assignment, proposer = self.assignment, self.config.proposer
        text = assignment.brief
        stored = profile.of_commit(
            assignment.evaluator, assignment.site, assignment.best, self.shell, assignment.directory
        )
        if profile_text := profile.as_text(stored):
            text = brief.with_profile(text, profile_text, self._held_out)
        if proposer.parallel > 1:
            hot_spots = profile.hot_spots(stored, assignment.evaluator, self.repository)
            text = brief.with_starting_point(text, hot_spots, assignment.copy_number, proposer.parallel, self._held_out)
        if proposer.model:
            text = brief.with_diffs(text, assignment.diffs, self._held_out)
        return text

    @contextmanager
    def _provide_tools(self, folder: Path) -> Iterator[dict[str, str]]:
        assignment = self.assignment
        trials_folder = folder / "trials"
        trials_folder.mkdir()
        for name, diff in assignment.diffs.items():
            (trials_folder / f"{name}.diff").write_text(self._held_out.masked(diff), encoding="utf-8", errors="replace")
        previewer = try_script.Previewer(
            evaluator=assignment.evaluator,
            site=assignment.site,
            best=assignment.to_beat or assignment.best,
            scratch=self.scratch,
            held_out=lambda: self._held_out,
            judge_cores=self.judge_cores,
        )
        with try_script.serving(folder, previewer) as script:
            yield {"REFEREE_TRIALS": str(trials_folder), "REFEREE_TRY": str(script)}
