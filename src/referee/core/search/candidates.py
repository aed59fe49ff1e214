"""From a proposal to the case that judges it."""

from referee.core.judging.request import JudgeRequest
from referee.core.ledger.records import Proposed
from referee.core.ledger.series import Series
from referee.core.model.text import one_line, plain, subject
from referee.core.model.values import Verdict
from referee.core.proposers import Proposal
from referee.core.system.git import Repository

KEPT_OUTPUT = 3000
_UNJUDGED = ("interrupted", "proposer_failed", "no_change", "scope", "duplicate", "conflict")


def proposed(repository: Repository, number: int, proposal: Proposal, base: str, began: float) -> Proposed:
    hypothesis = one_line(proposal.hypothesis, 1000) or "(no hypothesis given)"
    return Proposed(
        number=number,
        hypothesis=hypothesis,
        reference=base,
        commit=_commit(repository, proposal.tree, base, hypothesis),
        tree=proposal.tree,
        usage=proposal.usage,
        failure=proposal.failure and one_line(proposal.failure, 1000),
        output=plain(proposal.output)[-KEPT_OUTPUT:],
        began=began,
        retry_of=proposal.retry_of,
    )


def _commit(repository: Repository, tree: str | None, parent: str, hypothesis: str) -> str | None:
    if not tree or tree == repository.tree(parent):
        return None
    return repository.commit(tree, parent, f"{subject(hypothesis)}\n\nHypothesis: {hypothesis}\n")


def rebased(repository: Repository, old: Proposed, best: str) -> Proposed | None:
    """None if it is on the best already, or clashes with it."""
    if old.reference == best or old.failure or not old.commit:
        return None
    if (tree := repository.replay_change(old.reference, old.commit, onto=best)) is None:
        return None
    commit = _commit(repository, tree, best, old.hypothesis)
    return old.model_copy(update={"reference": best, "tree": tree, "commit": commit})


def without_judging(series: Series, proposed: Proposed) -> Verdict | None:
    if proposed.failure:
        return Verdict(reason="proposer_failed", detail=proposed.failure, output=proposed.output)
    if not proposed.commit:
        return Verdict(reason="no_change", detail="it changes nothing")
    if proposed.reference != series.best:
        return Verdict(reason="conflict", detail="it clashes with a change that was kept meanwhile")
    for trial in series.trials:
        if (trial.tree, trial.reference) == (proposed.tree, proposed.reference) and trial.reason not in _UNJUDGED:
            detail = f"trial {trial.number} judged the same tree against the same best"
            lines = trial.model_dump(include={"lines_added", "lines_removed"})
            return Verdict(reason="duplicate", detail=detail, **lines)
    return None


def case(series: Series, number: int, commit: str, seconds: float) -> JudgeRequest:
    summary = series.gains[-1].summary if series.gains else None
    return JudgeRequest(
        evaluator=series.evaluator,
        reference=series.best,
        candidate=commit,
        purpose="trial",
        name=f"trial-{number}",
        trial=number,
        seconds=seconds,
        method=series.method.name,
        anchor=series.last_gain,
        witnesses=series.witnesses,
        recorded={workload: [value] for workload, value in summary.values.items()} if summary else {},
        banks=series.config.combine,
    )
