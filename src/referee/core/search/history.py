"""The commits and refs that a series leaves in the user's repository."""

from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.model.text import one_line
from referee.core.system.git import GitError, Repository


def ref(series: Series, name: str) -> str:
    return f"refs/referee/{series.id}/{name}"


def _evidence(series: Series, trial: Trial) -> str:
    assert series.baseline
    metric = series.baseline.metric
    return (
        f"{metric.name}: {metric.show(trial.before)} -> {metric.show(trial.after)}; {one_line(trial.detail)}.\n"
        f"Kept as {trial.reason} in trial {trial.number}, on {trial.runs} runs ({trial.method})."
    )


def message(series: Series, keeps: list[Trial]) -> str:
    """For a commit that holds these keeps: each hypothesis, and its evidence."""
    subject = one_line(keeps[0].hypothesis, 72) if len(keeps) == 1 else one_line(series.config.goal, 72)
    parts = [f"Hypothesis: {trial.hypothesis}\n{_evidence(series, trial)}" for trial in keeps]
    return "\n\n".join([subject or f"Keep {len(keeps)} changes", *parts, f"Referee-Series: {series.id}\n"])


def commit_keep(series: Series, repository: Repository, trial: Trial) -> str:
    """The candidate's tree again, now that there is evidence for its message."""
    assert trial.tree
    if series.config.commit_each:
        return repository.commit(trial.tree, trial.reference, message(series, [trial]))
    return repository.commit(trial.tree, series.base, message(series, [*series.keeps, trial]))


def stack(series: Series, repository: Repository, keeps: list[Trial]) -> str | None:
    """A commit with just these keeps on the baseline. None if one of them needs a keep that is left out."""
    tip = series.base
    for count, trial in enumerate(keeps, 1):
        assert trial.commit
        if trial.reference == tip:
            tip = trial.commit
            continue
        tree = repository.replayed(trial.reference, trial.commit, onto=tip)
        if tree is None:
            return None
        parent, held = (tip, [trial]) if series.config.commit_each else (series.base, keeps[:count])
        tip = repository.commit(tree, parent, message(series, held))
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
