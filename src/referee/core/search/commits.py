"""The commits, refs and branch that a series leaves in the user's repository."""

from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.model.text import one_line, subject
from referee.core.system.git import GitError, Repository


def ref(series: Series, name: str) -> str:
    return f"refs/referee/{series.id}/{name}"


def _evidence(series: Series, trial: Trial) -> str:
    assert series.baseline
    metric = series.baseline.metric
    measured = f"{metric.name}: {metric.show(trial.before)} -> {metric.show(trial.after)}; {one_line(trial.detail)}."
    if trial.against:
        measured += "\nThat is against the best so far, which was not this commit's parent."
    if trial.near_miss:
        outcome = "Kept with other small gains, from"
    elif trial.decision == "keep":
        outcome = f"Kept as {trial.reason} in"
    else:
        outcome = "A stepping stone: no gain alone, and guarded only together with what builds on it.\nFrom"
    return f"{measured}\n{outcome} trial {trial.number}, on {trial.runs} runs ({trial.method})."


def message(series: Series, keeps: list[Trial]) -> str:
    """Returns the message for a commit that holds these keeps, with the hypothesis and the evidence of each."""
    changes = [part for keep in keeps for part in series.parts(keep)]
    title = subject(changes[0].hypothesis if len(changes) == 1 else series.config.goal)
    paragraphs = [f"Hypothesis: {trial.hypothesis}\n{_evidence(series, trial)}" for trial in changes]
    return "\n\n".join([title or f"Keep {len(changes)} changes", *paragraphs, f"Referee-Series: {series.id}\n"])


def commit_with_evidence(series: Series, repository: Repository, trial: Trial) -> str:
    """Commits the candidate's tree again, now that there is evidence for its message."""
    assert trial.tree
    return _commit(series, repository, trial.tree, trial.reference, [*series.lineage.path(trial.reference), trial])


def _commit(series: Series, repository: Repository, tree: str, tip: str, keeps: list[Trial]) -> str:
    """Commits the last of these keeps on `tip`; or, without `commit_each`, all of them on the baseline."""
    if series.config.commit_each:
        return repository.commit(tree, tip, message(series, keeps[-1:]))
    return repository.commit(tree, series.base, message(series, keeps))


def replay(series: Series, repository: Repository, tip: str, changes: list[Trial], below: list[Trial]) -> str | None:
    """Replays the changes on `tip`, which holds those of `below`. Returns None if one does not apply."""
    for count, change in enumerate(changes, 1):
        assert change.commit
        tree = repository.replay_change(change.reference, change.commit, onto=tip)
        if tree is None:
            return None
        tip = _commit(series, repository, tree, tip, below + changes[:count])
    return tip


def stack(series: Series, repository: Repository, keeps: list[Trial]) -> tuple[str, list[Trial]]:
    """Applies the keeps to the baseline in turn. Returns the commit, and the keeps that did not apply.

    Commits that the series already has are reused, so a later result descends from an earlier one where it can.
    """
    tip = series.base
    applied: list[Trial] = []
    left_over: list[Trial] = []
    for keep in keeps:
        if keep.reference == tip:
            commit = keep.commit
        else:
            commit = series.lineage.commit_of([*applied, keep])
            commit = commit or replay(series, repository, tip, series.parts(keep), below=applied)
        if commit:
            tip = commit
            applied.append(keep)
        else:
            left_over.append(keep)
    return tip, left_over


def branch_exists(repository: Repository, name: str) -> bool:
    return name in _branches(repository)


def _branches(repository: Repository) -> list[str]:
    return repository.text("for-each-ref", "--format=%(refname:strip=2)", "refs/heads").splitlines()


def why_not_creatable(repository: Repository, name: str) -> str | None:
    """Says why a branch of this name cannot be created, if it cannot."""
    try:
        repository.run("check-ref-format", f"refs/heads/{name}")
    except GitError:
        return "is not a valid branch name"
    if name.startswith("-") or name == "HEAD":
        return "is not a valid branch name"
    for existing in _branches(repository):
        if existing == name:
            return "already exists"
        if existing.startswith(f"{name}/") or name.startswith(f"{existing}/"):
            return f"clashes with the branch {existing}"
    return None


def _why_users_now(series: Series, repository: Repository, tip: str | None) -> str | None:
    """Says how the user has taken the series' branch over, if they have."""
    if tip and tip not in series.lineage.commits:
        return "holds commits that are not Referee's"
    if f"branch refs/heads/{series.started.branch}" in repository.text("worktree", "list", "--porcelain").splitlines():
        return "is checked out"
    return None


def place_branch(series: Series, repository: Repository, commit: str) -> str | None:
    """Moves the series' branch, unless the user has taken it over. Returns a warning if it was not moved."""
    name = series.started.branch
    tip = repository.find(f"refs/heads/{name}")
    if tip == commit:
        return None
    if reason := _why_users_now(series, repository, tip):
        return f"{name} {reason}, so it was left alone. The result is {commit}."
    problem = why_not_creatable(repository, name) if tip is None else None
    if problem:
        return f"The branch {name} {problem}. The result is {commit}."
    repository.run("update-ref", f"refs/heads/{name}", commit, tip or "")
    return None


def delete_refs(series: Series, repository: Repository) -> None:
    """Deletes the series' refs, and its branch unless the user has taken that over."""
    branch = f"refs/heads/{series.started.branch}"
    tip = repository.find(branch)
    if tip and not _why_users_now(series, repository, tip):
        repository.run("update-ref", "-d", branch, tip)
    names = repository.text("for-each-ref", "--format=%(refname)", ref(series, "")).splitlines()
    repository.run("update-ref", "--no-deref", "--stdin", stdin="".join(f"delete {name}\n" for name in names).encode())
