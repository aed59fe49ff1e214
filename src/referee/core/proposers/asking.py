"""From an assignment to a proposal with its tree. An answer that was paid for is on disk before it is returned."""

import math
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from referee.configs.errors import HostFault, SetupError
from referee.core import proposers
from referee.core.evaluator.frozen import Evaluator
from referee.core.judging.case import Site
from referee.core.ledger.folder import PATCHES, UNRECORDED
from referee.core.model.text import plain
from referee.core.model.values import Value
from referee.core.proposers import brief, outages, profile
from referee.core.proposers.held_out import HeldOut
from referee.core.proposers.protocol import Proposal, Request
from referee.core.system import progress
from referee.core.system.clock import Clock, OutOfTime
from referee.core.system.git import Repository
from referee.core.system.signals import held_back
from referee.core.system.vigil import Vigil
from referee.core.workspace.scratch import Scratch
from referee.core.workspace.shell import Shell

_PROPOSAL = TypeAdapter(Proposal)


class Assignment(Value):
    evaluator: Evaluator
    site: Site
    directory: Path
    """The series'."""
    number: int
    best: str
    brief: str
    """All of it but the profile, which takes running."""
    seconds: float = math.inf
    cost_left: float = math.inf
    tokens_left: float = math.inf


def propose(given: Assignment) -> Proposal:
    earlier, finished = left_behind(given.directory, given.number)
    evaluator, site, config = given.evaluator, given.site, given.evaluator.config
    assert evaluator.calibration
    repository = Repository.open(site.repository)
    if earlier and finished and (not earlier.tree or repository.has(earlier.tree)):  # `git gc` may have come first
        return earlier
    shell = Shell(config, repository, Clock(), site.owner)
    shell.deadline, shell.run_timeout = given.seconds, evaluator.calibration.run_timeout(config)
    scratch = Scratch(evaluator.source(repository, site.carried), shell, site.folder / "scratch")

    @cache
    def whole_brief() -> str:
        found = profile.of_best(evaluator, site, given.best, shell, given.directory / "output")
        return brief.with_profile(given.brief, found, HeldOut(evaluator, repository)) if found else given.brief

    progress.step("proposing")
    request = Request(
        trial=given.number,
        best=given.best,
        brief=whole_brief,
        scratch=lambda: scratch.open(given.best),
        shell=shell,
        timeout=config.proposer.timeout,
        cost_left=given.cost_left,
        tokens_left=given.tokens_left,
    )
    try:
        with Vigil(given.directory) as vigil:
            proposal = proposers.make(config, given.directory / PATCHES).propose(request)
    except OutOfTime:
        proposal = Proposal("", failure="the trial's time ran out before the proposer could work")
    except HostFault:
        raise
    except SetupError as error:
        proposal = Proposal("", failure=str(error), fatal=True)
    except BaseException as error:
        if not isinstance(error, Exception):  # a signal or a cancel
            with held_back(deliver=False):
                _leave(Proposal("", scratch.close()), _file(given.directory, given.number, finished=False))
        raise
    proposal = outages.excused(proposal, vigil)
    with held_back():
        texts = {name: plain(text) for name, text in vars(proposal).items() if isinstance(text, str)}
        proposal = replace(proposal, **texts | {"tree": proposal.tree or scratch.close()})  # type: ignore[arg-type]
        _leave(proposal, _file(given.directory, given.number, finished=True))
    return proposal


def left_behind(directory: Path, number: int) -> tuple[Proposal | None, bool]:
    """What came of an earlier try at this trial, and whether the proposer had finished."""
    for finished in (True, False):
        if (file := _file(directory, number, finished=finished)).exists():
            return _PROPOSAL.validate_json(file.read_bytes()), finished
    return None, False


def _file(directory: Path, number: int, *, finished: bool) -> Path:
    return directory / UNRECORDED / f"{'proposal' if finished else 'edits'}-{number}.json"


def _leave(proposal: Proposal, file: Path) -> None:
    file.parent.mkdir(exist_ok=True)
    file.with_suffix(".part").write_bytes(_PROPOSAL.dump_json(proposal))
    file.with_suffix(".part").replace(file)
