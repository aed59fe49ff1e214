"""Gathers what an assignment tells its proposer about the series so far."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from referee.core.ledger.predecessors import earlier_trials
from referee.core.ledger.records import Drop, Trial
from referee.core.ledger.series import Series
from referee.core.proposers import brief, parent_brief
from referee.core.search.policies.choice import ParentChoice
from referee.core.system.git import Repository

MAX_DIFFS = 30
MAX_DIFF_BYTES = 40_000
MAX_CONFLICT_CHARACTERS = 2500


class BriefBuilder:
    def __init__(self, series: Series, repository: Repository) -> None:
        self.series = series
        self.repository = repository
        self.retried: set[int] = set()
        """The trials that ended in a conflict, and whose change has gone back to a proposer."""
        self._read_diff = lru_cache(maxsize=4 * MAX_DIFFS)(self._run_diff)

    @cached_property
    def _earlier_trials(self) -> list[tuple[Trial, Drop | None]]:
        return earlier_trials(self.series)

    def assignment_fields(
        self, number: int, budget_left: str, conflict: Trial | None, choice: ParentChoice
    ) -> dict[str, Any]:
        """Returns the brief and the related fields of an `Assignment`. `conflict` is a change to try again."""
        retry = ""
        if conflict:
            self.retried.add(conflict.number)
            retry = f"{conflict.hypothesis}\n{brief.fenced(self._diff(conflict)[:MAX_CONFLICT_CHARACTERS])}"
        if self.series.config.proposer.patches:
            return {"brief": ""}
        on_parent = self._parent_sections(choice) if self.series.config.search == "explore" else []
        return {
            "brief": brief.write(
                self.series, self.repository, budget_left, self._earlier_trials, number, retry, on_parent
            ),
            "diffs": self._diffs(),
            "retry_of": conflict.number if conflict else None,
            "config_file": self.config_path(),
        }

    def _parent_sections(self, choice: ParentChoice) -> list[tuple[str, str, int]]:
        diffs = {relative: self._read_diff(choice.commit, relative) for relative in choice.relatives}
        return [
            parent_brief.starting_point(self.series, choice.commit, choice.rank, choice.among, choice.tries),
            parent_brief.relatives(self.series, diffs),
        ]

    def _diffs(self) -> dict[str, str]:
        """Returns the latest diffs of earlier series and of this one, each under its verdict, by file name."""
        trials = {f"earlier-{count}": entry for count, entry in enumerate(self._earlier_trials[-MAX_DIFFS:], 1)}
        for trial in self.series.trials[-MAX_DIFFS:]:
            trials[f"trial-{trial.number}"] = (trial, self.series.lineage.drops.get(trial.number))
        diffs = {}
        for name, (trial, drop) in trials.items():
            if diff := self._diff(trial):
                diffs[name] = f"{brief.describe_trial(trial, drop)}\n\n{diff}"
        return diffs

    def _diff(self, trial: Trial) -> str:
        if not trial.commit or trial.reason == "scope":  # A diff that left the scope may quote a hidden file.
            return ""
        return self._read_diff(trial.reference, trial.commit)

    def _run_diff(self, old: str, new: str) -> str:
        diff = self.repository.run("diff-tree", "-r", "-p", "--no-ext-diff", "--no-textconv", old, new, check=False)
        return diff[:MAX_DIFF_BYTES].decode(errors="replace")

    def config_path(self) -> str | None:
        """Returns the config's path within the repository, if it is there."""
        file = self.series.started.config_file
        if file and Path(file).is_relative_to(self.repository.root):
            return Path(file).relative_to(self.repository.root).as_posix()
        return None
