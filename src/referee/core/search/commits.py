"""The commits and refs that a series leaves in the user's repository."""

from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.model.text import one_line, subject
from referee.core.system.git import GitError, Repository


def ref(series: Series, name: str) -> str:
    return f"refs/referee/{series.id}/{name}"


def _evidence(series: Series, trial: Trial) -> str:
    assert series.baseline
    metric = series.baseline.metric
    kept = "Kept with other small gains, from" if trial.near_miss else f"Kept as {trial.reason} in"
    return (
        f"{metric.name}: {metric.show(trial.before)} -> {metric.show(trial.after)}; {one_line(trial.detail)}.\n"
        f"{kept} trial {trial.number}, on {trial.runs} runs ({trial.method})."
    )


def message(series: Series, keeps: list[Trial]) -> str:
    """For a commit that holds these keeps: each hypothesis, and its evidence."""
    held = [part for keep in keeps for part in series.parts(keep)]
    first = subject(held[0].hypothesis if len(held) == 1 else series.config.goal)
    parts = [f"Hypothesis: {trial.hypothesis}\n{_evidence(series, trial)}" for trial in held]
    return "\n\n".join([first or f"Keep {len(held)} changes", *parts, f"Referee-Series: {series.id}\n"])


def commit_keep(series: Series, repository: Repository, trial: Trial) -> str:
    """The candidate's tree again, now that there is evidence for its message."""
    assert trial.tree
    return _commit(series, repository, trial.tree, trial.reference, [*series.keeps, trial])


def _commit(series: Series, repository: Repository, tree: str, tip: str, keeps: list[Trial]) -> str:
    """Of the last of these keeps."""
    parent, held = (tip, keeps[-1:]) if series.config.commit_each else (series.base, keeps)
    return repository.commit(tree, parent, message(series, held))


def on_top(series: Series, repository: Repository, tip: str, parts: list[Trial], below: list[Trial]) -> str | None:
    """These changes replayed on `tip`, which holds those of `below`. None if one does not apply."""
    for count, part in enumerate(parts, 1):
        assert part.commit
        if (tree := repository.replay_change(part.reference, part.commit, onto=tip)) is None:
            return None
        tip = _commit(series, repository, tree, tip, [*below, *parts[:count]])
    return tip


def stack(series: Series, repository: Repository, keeps: list[Trial]) -> str | None:
    """A commit with just these keeps on the baseline. None if one of them needs a keep that is left out."""
    tip: str | None = series.base
    for count, trial in enumerate(keeps):
        if tip and trial.reference != tip:
            tip = on_top(series, repository, tip, series.parts(trial), keeps[:count])
        elif tip:
            tip = trial.commit
    return tip


def free_branch(repository: Repository, name: str) -> str | None:
    """Why this branch cannot be created, if it cannot."""
    try:
        repository.run("check-ref-format", f"refs/heads/{name}")
    except GitError:
        return "is not a valid branch name"
    if name.startswith("-") or name == "HEAD":
        return "is not a valid branch name"
    for existing in repository.text("for-each-ref", "--format=%(refname:strip=2)", "refs/heads").splitlines():
        if f"{existing}/".startswith(f"{name}/") or name.startswith(f"{existing}/"):
            return "already exists" if existing == name else f"clashes with the branch {existing}"
    return None


def _taken_over(series: Series, repository: Repository, now: str | None) -> str | None:
    own = {series.base, *(each.commit for each in series.trials), *(each.commit for each in series.verifications)}
    if now and now not in own:
        return "holds commits that are not Referee's"
    if f"branch refs/heads/{series.started.branch}" in repository.text("worktree", "list", "--porcelain").splitlines():
        return "is checked out"
    return None


def place_branch(series: Series, repository: Repository, commit: str) -> str | None:
    """Moves the series' branch, unless it has become the user's. Gives a warning if it could not."""
    name = series.started.branch
    branch, now = f"refs/heads/{name}", repository.find(f"refs/heads/{name}")
    if now == commit:
        return None
    if why := _taken_over(series, repository, now):
        return f"{name} {why}, so it was left alone. The result is {commit}."
    if now is None and (problem := free_branch(repository, name)):
        return f"The branch {name} {problem}. The result is {commit}."
    repository.run("update-ref", branch, commit, now or "")
    return None


def forget(series: Series, repository: Repository) -> None:
    """Deletes the series' refs, and its branch unless that has become the user's."""
    branch = f"refs/heads/{series.started.branch}"
    if (now := repository.find(branch)) and not _taken_over(series, repository, now):
        repository.run("update-ref", "-d", branch, now)
    names = repository.text("for-each-ref", "--format=%(refname)", ref(series, "")).splitlines()
    repository.run("update-ref", "--no-deref", "--stdin", stdin="".join(f"delete {name}\n" for name in names).encode())
