"""Finds the commit that a series starts from: the ref, perhaps fetched, perhaps with the last result on top."""

from dataclasses import dataclass, field

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.ledger import predecessors
from referee.core.ledger.series import Series
from referee.core.operations import record_sync, relocation
from referee.core.system import remote
from referee.core.system.git import GitError, Repository


@dataclass
class StartingPoint:
    baseline: str
    upstream: str
    """The commit of the config's ref."""
    continues: str | None = None
    """The id of the series whose result the baseline holds."""
    notes: list[str] = field(default_factory=list)


def find_starting_point(config: Config, repository: Repository, *, dry_run: bool = False) -> StartingPoint:
    if not dry_run:
        relocation.follow(str(repository.root))
    if config.push or config.workers:
        remote.require_remote(repository, config.ref, "push: true" if config.push else "workers")
    point = _at_ref(config, repository, dry_run)
    if config.push and not dry_run:
        try:
            record_sync.fetch(repository, most=predecessors.MAX_SERIES, ref=config.ref)
        except SetupError as error:
            point.notes.append(f"Series from other machines may be missing. {error}")
    if config.start_from == "last_result":
        _add_last_result(point, config, repository, dry_run)
    return point


def _at_ref(config: Config, repository: Repository, dry_run: bool) -> StartingPoint:
    ref, notes = config.ref, []
    if remote.is_clone(repository):
        commit = remote.fetch_commit(repository, ref)
    elif config.fetch and not dry_run:
        commit, local = remote.fetch_commit(repository, ref), repository.find(ref)
        if local and not _contains(repository, commit, local):
            notes.append(f"{ref} has commits here that its remote lacks. The series starts without them.")
    else:
        commit = repository.resolve(ref)
        if config.fetch:
            notes.append("A real run fetches the ref first.")
    return StartingPoint(commit, commit, notes=notes)


def _add_last_result(point: StartingPoint, config: Config, repository: Repository, dry_run: bool) -> None:
    """Puts the latest confirmed result that is not yet merged on top of the ref."""
    superseded = set()
    for last in predecessors.with_same_metric(config, str(repository.root)):
        if last.status != "improved" or last.config.ref != config.ref or not repository.find(last.result):
            continue
        superseded.add(last.started.continues)
        if last.id in superseded or is_merged(repository, last, point.upstream):
            continue
        if dry_run:
            point.notes.append(f"A real run goes on from the result of series {last.id}.")
        elif tip := _rebase(repository, last, point.upstream):
            point.baseline, point.continues = tip, last.id
            point.notes.append(f"It goes on from the result of series {last.id}, which is not yet merged.")
        elif repository.text("rev-list", "-1", "-F", f"--grep=Referee-Series: {last.id}", point.upstream):
            continue  # It was squashed into the ref, and that code has changed since.
        else:
            point.notes.append(
                f"The result of series {last.id} conflicts with {config.ref}, so this one starts from {config.ref}."
            )
        return


def _contains(repository: Repository, commit: str, ancestor: str) -> bool:
    try:
        repository.run("merge-base", "--is-ancestor", ancestor, commit)
    except GitError:
        return False
    return True


def is_merged(repository: Repository, series: Series, into: str) -> bool:
    """Whether the series' result has reached that commit, by a merge, a rebase or a squash."""
    result, fork = series.result, series.started.upstream or series.base
    return (
        _contains(repository, into, result)
        or "+" not in repository.text("cherry", into, result, fork)
        or repository.replay_change(fork, result, onto=into) == repository.tree(into)
    )


def _rebase(repository: Repository, series: Series, onto: str) -> str | None:
    """Replays those of the result's commits that `onto` lacks. Returns None if they conflict."""
    if _contains(repository, series.result, onto):
        return series.result
    tip, fork = onto, series.started.upstream or series.base
    for line in repository.text("cherry", onto, series.result, fork).splitlines():
        mark, commit = line.split()
        if mark != "+":
            continue
        tree = repository.replay_change(f"{commit}^", commit, onto=tip)
        if tree is None:
            return None
        if tree != repository.tree(tip):
            message = repository.text("cat-file", "commit", commit).partition("\n\n")[2]
            tip = repository.commit(tree, tip, message)
    return tip
