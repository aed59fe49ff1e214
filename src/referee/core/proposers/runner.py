"""From an assignment to a proposal with its tree. An answer that was paid for is on disk before it is returned."""

import math
import posixpath
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cache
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
from referee.core.proposers import brief, outages, preview, profile
from referee.core.proposers.held_out import HeldOut
from referee.core.proposers.protocol import Proposal, ProposalRequest
from referee.core.system import host, progress
from referee.core.system.clock import Clock, OutOfTime
from referee.core.system.git import Repository
from referee.core.system.host_monitor import HostMonitor
from referee.core.system.signals import defer_signals
from referee.core.workspace.checkout import CheckoutSource
from referee.core.workspace.scratch import Scratch
from referee.core.workspace.shell import Shell

_PROPOSAL = TypeAdapter(Proposal)


class Assignment(FrozenModel):
    evaluator: Evaluator
    site: JudgeSite
    directory: Path
    """The series'."""
    number: int
    best: str
    brief: str
    """All of it but the profile, which takes running."""
    copy_number: int = 0
    """Which of the proposers that work at once it is for."""
    diffs: dict[str, str] = {}
    """Of earlier trials, each under its verdict."""
    retry_of: int | None = None
    config_file: str | None = None
    """Its path in the repository."""
    seconds: float = math.inf
    cost_left: float = math.inf
    tokens_left: float = math.inf


def propose(given: Assignment) -> Proposal:
    config, found = given.evaluator.config, given.evaluator.calibration
    beside_pairs = config.proposer.parallel > 1 and not config.workers and found and found.metric.is_time
    return _propose(given, host.avoid_measuring_core if beside_pairs else nullcontext)


def _propose(given: Assignment, aside: Callable[[], AbstractContextManager[object]]) -> Proposal:
    evaluator, site, config = given.evaluator, given.site, given.evaluator.config
    assert evaluator.calibration
    repository, cores = Repository.open(site.repository), host.cores()
    shell = Shell(config, repository, Clock(), site.owner)
    shell.deadline, shell.run_timeout = given.seconds, evaluator.calibration.run_timeout(config)
    folder = site.folder / f"scratch{given.copy_number or ''}"
    scratch = Scratch(_source(given, repository), shell, folder)
    held_out = cache(lambda: HeldOut(evaluator, repository))

    @cache
    def whole_brief() -> str:
        found = profile.of_best(evaluator, site, given.best, shell, given.directory / "output")
        text = brief.with_profile(given.brief, found, held_out()) if found else given.brief
        if config.proposer.parallel > 1:
            spots = profile.hot_spots(found, evaluator, repository)
            text = brief.with_spots(text, spots, given.copy_number, config.proposer.parallel, held_out())
        return brief.with_diffs(text, given.diffs, held_out()) if config.proposer.model else text

    @contextmanager
    def aids(temporary: Path) -> Iterator[dict[str, str]]:
        (trials := temporary / "trials").mkdir()
        for name, text in given.diffs.items():
            (trials / f"{name}.diff").write_text(held_out().masked(text), encoding="utf-8", errors="replace")
        with preview.offered(
            temporary, preview.Trier(evaluator, site, given.best, scratch, held_out, cores)
        ) as command:
            yield {"REFEREE_TRIALS": str(trials), "REFEREE_TRY": str(command)}

    progress.step("proposing")
    request = ProposalRequest(
        trial=given.number,
        best=given.best,
        brief=whole_brief,
        scratch=lambda: scratch.open(given.best),
        shell=shell,
        timeout=config.proposer.timeout,
        cost_left=given.cost_left,
        tokens_left=given.tokens_left,
        aids=aids,
    )
    try:
        with HostMonitor(given.directory) as monitor, aside():
            proposal = proposers.make(config, given.directory / PATCHES).propose(request)
    except OutOfTime:
        proposal = Proposal("", failure="the trial's time ran out before the proposer could work")
    except HostFault:
        raise
    except SetupError as error:
        proposal = Proposal("", failure=str(error), fatal=True)
    except BaseException as error:
        if not isinstance(error, Exception):  # a signal or a cancel
            with defer_signals(deliver=False):
                _leave(
                    Proposal("", scratch.close(), base=given.best), _file(given.directory, given.number, finished=False)
                )
        raise
    proposal = outages.excused(proposal, monitor)
    with defer_signals():
        texts = {name: plain(text) for name, text in vars(proposal).items() if isinstance(text, str)}
        proposal = replace(proposal, base=given.best, retry_of=given.retry_of)
        proposal = replace(proposal, **texts | {"tree": proposal.tree or scratch.close()})  # type: ignore[arg-type]
        _leave(proposal, _file(given.directory, given.number, finished=True))
    return proposal


def _source(given: Assignment, repository: Repository) -> CheckoutSource:
    """A committed config would give the held-out command away."""
    source = given.evaluator.source(repository, given.site.carried)
    if not given.evaluator.config.metric.held_out:
        return source

    def hides(path: str) -> bool:
        is_config = path == given.config_file or posixpath.basename(path) in DEFAULT_NAMES
        return is_config or bool(source.hides and source.hides(path))

    return replace(source, hides=hides)


def unrecorded_proposals(directory: Path, *, finished: bool) -> dict[int, Proposal]:
    """By trial number, the answers that did not reach the ledger; or the edits of proposers that were cut short."""
    files = directory.glob(f"{UNRECORDED}/*/{_file(directory, 0, finished=finished).name}")
    return dict(sorted((int(file.parent.name), _PROPOSAL.validate_json(file.read_bytes())) for file in files))


def _file(directory: Path, number: int, *, finished: bool) -> Path:
    return directory / UNRECORDED / str(number) / f"{'proposal' if finished else 'edits'}.json"


def _leave(proposal: Proposal, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.with_suffix(".part").write_bytes(_PROPOSAL.dump_json(proposal))
    file.with_suffix(".part").replace(file)
