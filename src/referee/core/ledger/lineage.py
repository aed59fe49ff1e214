"""What became of each candidate of a series, which one it came from, and which commit is the best."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from referee.core.ledger.records import Combined, Drop, Excluded, Proposed, Rebuilt, Trial
from referee.core.model.values import Summary

BASELINE = 0
"""The parent of a candidate that was made from the baseline."""


class CandidateState(StrEnum):
    PENDING = "pending"
    DISCARDED = "discarded"
    KEPT = "kept"
    REVOKED = "revoked"
    EXCLUDED = "excluded"


@dataclass(frozen=True)
class _Node:
    """What is known about one commit."""

    path: tuple[int, ...]
    """The trials whose changes it holds, in order."""
    anchor: str
    """The latest gain on the way to it. A tie is judged against that, so that small losses cannot add up."""
    summary: Summary | None = None


class Lineage:
    """A pure fold of the ledger's records about candidates. Nothing else decides what the best is."""

    def __init__(self, baseline: str) -> None:
        self.baseline = baseline
        self.best = baseline
        """The commit that candidates are judged against. See `needs_rebuild`."""
        self.proposals: dict[int, Proposed] = {}
        self.pending: dict[int, Proposed] = {}
        """The proposals that have no verdict yet, oldest first."""
        self.near_misses: dict[int, Trial] = {}
        self.combinations: list[Trial] = []
        self.drops: dict[int, Drop] = {}
        """The keeps that were revoked or excluded, by trial number."""
        self._trials: dict[int, Trial] = {}
        self._nodes = {baseline: _Node(path=(), anchor=baseline)}
        self._commits: dict[tuple[int, ...], str] = {(): baseline}

    def apply(self, record: Proposed | Trial | Combined | Drop | Rebuilt) -> None:
        match record:
            case Proposed():
                self.proposals[record.number] = record
                self.pending[record.number] = record
            case Trial():
                self.pending.pop(record.number, None)
                if record.near_miss:
                    self.near_misses[record.number] = record
                self._add_trial(record)
            case Combined(trial=trial):
                self.combinations.append(trial)
                if trial.decision == "keep":
                    self._add_trial(trial)
            case Drop():
                self.drops[record.number] = record
            case Rebuilt():
                self.add_commit(record.commit, record.keeps, record.summary)
                self.best = record.commit

    def _add_trial(self, trial: Trial) -> None:
        self._trials.pop(trial.number, None)  # The order is that of the verdicts, and this one may replace another.
        self._trials[trial.number] = trial
        if not trial.commit:
            return
        parent = self._node(trial.reference)
        path = (*parent.path, trial.number)
        anchor = trial.commit if trial.reason == "gain" else parent.anchor
        self._nodes[trial.commit] = _Node(path, anchor, trial.summary)
        if trial.decision == "keep":
            self._commits[path] = trial.commit
            self.best = trial.commit

    def add_commit(self, commit: str, numbers: Sequence[int], summary: Summary | None = None) -> None:
        """Registers a commit that was made by replaying these trials' changes on the baseline."""
        if commit not in self._nodes or summary:
            self._nodes[commit] = _Node(tuple(numbers), anchor=commit, summary=summary)
        self._commits[tuple(numbers)] = commit

    def reopen_interrupted(self) -> None:
        """Makes the interrupted trials pending again, if their proposals were complete."""
        for trial in self.trials:
            if trial.reason == "interrupted" and trial.number in self.proposals:
                del self._trials[trial.number]
                self.pending[trial.number] = self.proposals[trial.number]

    def remove_trailing_failures(self) -> list[Trial]:
        """Forgets the latest trials as long as their proposer failed, and returns them."""
        removed = []
        for trial in reversed(self.trials):
            if trial.reason != "proposer_failed":
                break
            removed.append(self._trials.pop(trial.number))
            self.proposals.pop(trial.number, None)
        return removed

    @property
    def trials(self) -> list[Trial]:
        """Every trial, in the order of the verdicts."""
        return list(self._trials.values())

    def state(self, number: int) -> CandidateState:
        if number in self.pending:
            return CandidateState.PENDING
        if number in self.drops:
            return CandidateState.EXCLUDED if isinstance(self.drops[number], Excluded) else CandidateState.REVOKED
        return CandidateState.KEPT if self._trials[number].decision == "keep" else CandidateState.DISCARDED

    def parent(self, number: int) -> int:
        """Returns the number of the trial that this candidate is a change to, or `BASELINE`."""
        candidate = self.pending.get(number) or self._trials[number]
        path = self._node(candidate.reference).path
        return path[-1] if path else BASELINE

    def path(self, commit: str) -> list[Trial]:
        """Returns the trials whose changes the commit holds, from the baseline on."""
        return [self._trials[number] for number in self._node(commit).path]

    @property
    def commits(self) -> Collection[str]:
        """The baseline, and every commit that the series made of a candidate or of several keeps."""
        return self._nodes.keys()

    def commit_of(self, trials: Sequence[Trial]) -> str | None:
        """Returns the commit that holds exactly these changes, if the series has kept or verified one."""
        return self._commits.get(tuple(trial.number for trial in trials))

    @property
    def standing(self) -> list[Trial]:
        """The changes that lead to the best, without those that were revoked or excluded."""
        return [trial for trial in self.path(self.best) if trial.number not in self.drops]

    @property
    def needs_rebuild(self) -> bool:
        """Whether the best holds a change that was dropped after the search ended.

        A search that continues must first make a commit of the standing changes, and record it as `Rebuilt`.
        """
        return any(number in self.drops for number in self._node(self.best).path)

    @property
    def last_gain(self) -> str:
        """The commit of the latest gain that the best holds, or the baseline."""
        return self._node(self.best).anchor

    def summary(self, commit: str) -> Summary | None:
        """Returns the runs of a candidate or a rebuilt best, if it was measured."""
        return self._node(commit).summary

    def _node(self, commit: str) -> _Node:
        # A ledger from another machine is not trusted to be complete.
        return self._nodes.get(commit, self._nodes[self.baseline])
