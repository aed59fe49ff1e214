"""Turns a proposal into a commit, and that into a request for a verdict."""

from collections.abc import Collection, Sequence

from referee.core.judging.request import JudgeRequest
from referee.core.ledger.lineage import Lineage
from referee.core.ledger.records import DropReason, Proposed, Trial
from referee.core.ledger.series import Series
from referee.core.model.text import one_line, plain, subject
from referee.core.model.values import Verdict
from referee.core.proposers import Proposal
from referee.core.system.git import Repository

KEPT_OUTPUT = 3000
_WORTH_JUDGING_AGAIN = ("interrupted", "proposer_failed", "no_change", "scope", "duplicate", "conflict", "timeout")
"""These verdicts did not measure the tree. A timeout may have been the fault of the budget or of a busy host."""


def as_record(repository: Repository, number: int, proposal: Proposal, parent: str, began: float) -> Proposed:
    """Commits the proposal's tree on its parent, and returns the record for the ledger."""
    hypothesis = one_line(proposal.hypothesis, 1000) or "(no hypothesis given)"
    return Proposed(
        number=number,
        hypothesis=hypothesis,
        reference=parent,
        commit=_commit(repository, proposal.tree, parent, hypothesis),
        tree=proposal.tree,
        usage=proposal.usage,
        failure=one_line(proposal.failure, 1000) if proposal.failure else None,
        output=plain(proposal.output)[-KEPT_OUTPUT:],
        began=began,
        retry_of=proposal.retry_of,
    )


def _commit(repository: Repository, tree: str | None, parent: str, hypothesis: str) -> str | None:
    if not tree or tree == repository.tree(parent):
        return None
    return repository.commit(tree, parent, f"{subject(hypothesis)}\n\nHypothesis: {hypothesis}\n")


def rebase(repository: Repository, proposed: Proposed, targets: Sequence[str]) -> Proposed | None:
    """Replays the change on the first target that it applies to. Returns None if it stays as it is."""
    if proposed.failure or not proposed.commit:
        return None
    for onto in targets:
        if onto == proposed.reference:
            break
        if tree := repository.replay_change(proposed.reference, proposed.commit, onto=onto):
            commit = _commit(repository, tree, onto, proposed.hypothesis)
            return proposed.model_copy(update={"reference": onto, "tree": tree, "commit": commit})
    return None


def verdict_without_judging(
    lineage: Lineage, repository: Repository, proposed: Proposed, parents: Collection[str]
) -> Verdict | None:
    """Returns the verdict if it needs no run. `parents` are the commits that the search may build on."""
    if proposed.failure:
        return Verdict(reason="proposer_failed", detail=proposed.failure, output=proposed.output)
    if not proposed.commit:
        return Verdict(reason="no_change", detail="it changes nothing")
    if proposed.reference not in parents:
        return Verdict(reason="conflict", detail="it clashes with a change that was kept meanwhile")
    if dropped := _repeated_drop(lineage, repository, proposed):
        return _duplicate_of(dropped, f"it repeats trial {dropped.number}, which was dropped from the result")
    for trial in lineage.trials:
        is_same = trial.tree == proposed.tree and trial.reference == proposed.reference
        if is_same and trial.reason not in _WORTH_JUDGING_AGAIN:
            return _duplicate_of(trial, f"trial {trial.number} judged the same tree against the same best")
        if trial.tree == proposed.tree and trial.commit in parents:
            return _duplicate_of(trial, f"it has the same files as trial {trial.number}")
    if lineage.baseline in parents and proposed.tree == repository.tree(lineage.baseline):
        return Verdict(reason="duplicate", detail="it has the same files as the baseline")
    return None


def _repeated_drop(lineage: Lineage, repository: Repository, proposed: Proposed) -> Trial | None:
    """Returns the revoked or excluded keep that makes the same change as this proposal, if there is one."""
    for trial in lineage.trials:
        drop = lineage.drops.get(trial.number)
        if not drop or not trial.commit or drop.reason is DropReason.DEPENDENT:
            continue
        if repository.replay_change(trial.reference, trial.commit, onto=proposed.reference) == proposed.tree:
            return trial
    return None


def _duplicate_of(trial: Trial, detail: str) -> Verdict:
    return Verdict(reason="duplicate", detail=detail, lines_added=trial.lines_added, lines_removed=trial.lines_removed)


def request_for(series: Series, number: int, commit: str, seconds: float, parent: str | None = None) -> JudgeRequest:
    """Returns the request to judge a candidate against the best, whichever commit its parent is."""
    lineage = series.lineage
    last_gain = lineage.summary(lineage.last_gain)
    return JudgeRequest(
        evaluator=series.evaluator,
        reference=lineage.best,
        candidate=commit,
        parent=None if parent == lineage.best else parent,
        purpose="trial",
        name=f"trial-{number}",
        trial=number,
        seconds=seconds,
        method=series.method.name,
        anchor=lineage.last_gain,
        # A trial's counterexample goes into the next brief, and one that verification found may be a hidden input.
        witnesses=series.counterexamples(from_verification=not series.config.scope.hide),
        discoveries=series.discoveries(),
        recorded={workload: [value] for workload, value in last_gain.values.items()} if last_gain else {},
    )
