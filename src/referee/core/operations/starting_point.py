"""Where a series starts: the ref, as its remote has it, with the last result that is not yet merged on top."""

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
    """The ref's commit."""
    continues: str | None = None
    notes: list[str] = field(default_factory=list)


def find_starting_point(config: Config, repository: Repository, *, dry_run: bool = False) -> StartingPoint:
    if not dry_run:
        relocation.follow(str(repository.root))
    if config.push or config.workers:
        remote.require_remote(repository, config.ref, "push: true" if config.push else "workers")
    if remote.is_clone(repository):
        commit, notes = remote.fetch_commit(repository, config.ref), list[str]()
    elif config.fetch and not dry_run:
        commit, notes = _fetched(repository, config.ref)
    else:
        commit, notes = repository.resolve(config.ref), ["A real run fetches the ref first."] * config.fetch
    found = StartingPoint(commit, commit, notes=notes)
    if config.push and not dry_run:
        try:
            record_sync.fetch(repository, most=predecessors.MAX_SERIES, ref=config.ref)
        except SetupError as error:
            notes.append(f"Series from other machines may be missing. {error}")
    if config.start_from == "last_result":
        _go_on(found, config, repository, dry_run)
    return found


def _fetched(repository: Repository, ref: str) -> tuple[str, list[str]]:
    theirs, ours = remote.fetch_commit(repository, ref), repository.find(ref)
    if ours and not _contains(repository, theirs, ours):
        return theirs, [f"{ref} has commits here that its remote lacks. The series starts without them."]
    return theirs, []


def _go_on(found: StartingPoint, config: Config, repository: Repository, dry_run: bool) -> None:
    carried_on = set()
    for last in predecessors.with_same_metric(config, str(repository.root)):
        if last.status != "improved" or last.config.ref != config.ref or not repository.find(last.result):
            continue
        carried_on.add(last.started.continues)
        if last.id in carried_on or is_merged(repository, last, found.upstream):
            continue
        if dry_run:
            found.notes.append(f"A real run goes on from the result of series {last.id}.")
        elif tip := _rebased(repository, last, found.upstream):
            found.baseline, found.continues = tip, last.id
            found.notes.append(f"It goes on from the result of series {last.id}, which is not yet merged.")
        elif repository.text("rev-list", "-1", "-F", f"--grep=Referee-Series: {last.id}", found.upstream):
            continue  # squashed, and changed since
        else:
            found.notes.append(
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
    """By a merge, a rebase or a squash."""
    result, fork = series.result, series.started.upstream or series.base
    return (
        _contains(repository, into, result)
        or "+" not in repository.text("cherry", into, result, fork)
        or repository.replay_change(fork, result, onto=into) == repository.tree(into)
    )


def _rebased(repository: Repository, series: Series, onto: str) -> str | None:
    """The result's commits on `onto`, less those that it has already. None if they conflict."""
    if _contains(repository, series.result, onto):
        return series.result
    tip, fork = onto, series.started.upstream or series.base
    for line in repository.text("cherry", onto, series.result, fork).splitlines():
        missing, commit = line.startswith("+"), line[2:]
        tree = repository.replay_change(f"{commit}^", commit, onto=tip) if missing else repository.tree(tip)
        if tree is None:
            return None
        if tree != repository.tree(tip):
            tip = repository.commit(tree, tip, repository.text("cat-file", "commit", commit).partition("\n\n")[2])
    return tip
