"""What became of each candidate of a series, which one it came from, and which commit is the best."""

import math
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass
from enum import StrEnum

from referee.core.ledger.records import Baseline, Combined, Drop, Excluded, Exhausted, Proposed, Rebuilt, Trial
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
    value: float = 0.0
    """An estimate of its metric: the baseline's, moved by each verdict on the way. It guides, and is never claimed."""


def without(changes: Sequence[Trial], dropped: Container[int]) -> list[Trial]:
    """Takes the dropped trials out of a path, and with each dropped keep the stepping stones that led to it."""
    remaining = []
    leads_to_keep = False
    for trial in reversed(changes):
        if trial.decision == "keep":
            leads_to_keep = trial.number not in dropped
        if leads_to_keep and trial.number not in dropped:
            remaining.append(trial)
    return remaining[::-1]


def has_gain(changes: Sequence[Trial]) -> bool:
    return any(trial.reason == "gain" for trial in changes)


class Lineage:
    """A pure fold of the ledger's records about candidates. Nothing else decides what the best is.

    A path from the baseline is made of keeps and, in a series that explores, of stepping stones: candidates that
    were discarded, but that a later one was built on.
    """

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
        self.exhausted: list[Exhausted] = []
        """The answers, since the series was last extended, in which a proposer had no more ideas."""
        self.exhausted_in_a_row = 0
        self.confirmed: tuple[int, ...] = ()
        """The changes of the latest confirmed result. It may have been merged, so later results must build on it."""
        self._sign = 1
        self._spread = 0.0
        self._trials: dict[int, Trial] = {}
        self._nodes = {baseline: _Node(path=(), anchor=baseline)}
        self._commits: dict[tuple[int, ...], str] = {(): baseline}

    def apply(self, record: Baseline | Proposed | Trial | Combined | Drop | Rebuilt | Exhausted) -> None:
        match record:
            case Baseline():
                self._sign = 1 if record.metric.better == "higher" else -1
                self._spread = record.spread or 0.0
                self._nodes[self.baseline] = _Node(path=(), anchor=self.baseline, value=record.summary.median)
            case Exhausted():
                self.exhausted.append(record)
                self.exhausted_in_a_row += 1
            case Proposed():
                if record.number not in self.proposals:
                    self.exhausted_in_a_row = 0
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
        before = self._node(trial.against or trial.reference).value
        value = before + (trial.difference or 0) if trial.ratio is None else before * trial.ratio
        value = float(f"{value:.11g}")  # A count should stay whole, although its ratio was rounded.
        self._nodes[trial.commit] = _Node(path, anchor, trial.summary, value)
        if trial.decision == "keep":
            self._commits[path] = trial.commit
            self.best = trial.commit

    def add_commit(self, commit: str, numbers: Sequence[int], summary: Summary | None = None) -> None:
        """Registers a commit that was made by replaying these trials' changes on the baseline."""
        if commit not in self._nodes or summary:
            changes = [self._trials[number] for number in numbers if number in self._trials]
            value = self._node(self.baseline).value + self._sign * self._summed_gain(changes)
            self._nodes[commit] = _Node(tuple(numbers), anchor=commit, summary=summary, value=value)
        self._commits[tuple(numbers)] = commit

    def forget_exhaustion(self) -> None:
        self.exhausted, self.exhausted_in_a_row = [], 0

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
        return self.standing_without(())

    def standing_without(self, numbers: Collection[int]) -> list[Trial]:
        """Returns the changes that would stand if these were dropped too.

        That is what remains of the best's path, unless a keep on another branch of the tree is then worth more.
        """
        dropped = {*self.drops, *numbers}
        to_best = self._node(self.best).path
        if dropped.isdisjoint(to_best):
            return self.path(self.best)
        paths = [without(self.path(self.best), dropped)]
        for keep in self.trials:
            is_displaced = keep.decision == "keep" and keep.number not in to_best and keep.number not in dropped
            if is_displaced and keep.commit:
                remaining = without(self.path(keep.commit), dropped)
                if self._is_open(tuple(trial.number for trial in remaining), dropped):
                    paths.append(remaining)
        return max(paths, key=lambda changes: (has_gain(changes), self._summed_gain(changes)))

    @property
    def stepping_stones(self) -> list[Trial]:
        """The discarded candidates that the best or what stands was built on, or that were dropped from it."""
        numbers = {*self._node(self.best).path, *self.drops, *(trial.number for trial in self.standing)}
        return [trial for trial in self.trials if trial.decision == "discard" and trial.number in numbers]

    @property
    def sound_commits(self) -> list[str]:
        """The commits that a search which explores may build on, oldest first."""
        candidates = [trial.commit for trial in self.trials if trial.commit and trial.can_be_parent]
        commits = [self.baseline, self._commits[self.confirmed], *candidates, self.best]
        dropped = set(self.drops)
        return [commit for commit in dict.fromkeys(commits) if self._is_open(self._node(commit).path, dropped)]

    def _is_open(self, path: tuple[int, ...], dropped: set[int]) -> bool:
        """Whether the path holds no dropped change, and builds on the confirmed result if that still stands."""
        required = self.confirmed if dropped.isdisjoint(self.confirmed) else ()
        return dropped.isdisjoint(path) and path[: len(required)] == required

    def holds(self, commit: str, ancestor: str) -> bool:
        """Whether the commit is that ancestor, or was built on it."""
        start = self._node(ancestor).path
        return self._node(commit).path[: len(start)] == start

    def estimated_value(self, commit: str) -> float:
        return self._node(commit).value

    def estimated_gain(self, commit: str) -> float:
        """Estimates how much better than the baseline a commit is, in the metric's unit."""
        return self._sign * (self.estimated_value(commit) - self.estimated_value(self.baseline))

    def standard_error(self, commit: str) -> float:
        """Estimates the noise in a commit's value, from the baseline's spread and the number of its own runs."""
        node = self._node(commit)
        return abs(node.value) * self._spread / math.sqrt(node.summary.runs) if node.summary else 0.0

    def _summed_gain(self, changes: Sequence[Trial]) -> float:
        """Adds up what each gain brought, with its stepping stones, over the gain before it."""
        return sum(
            self.estimated_gain(trial.commit) - self.estimated_gain(self._node(trial.reference).anchor)
            for trial in changes
            if trial.commit and trial.reason == "gain"
        )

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
