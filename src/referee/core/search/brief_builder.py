"""What an assignment tells its proposer of the series so far."""

from functools import cached_property
from pathlib import Path
from typing import Any

from referee.core.ledger.predecessors import earlier_trials
from referee.core.ledger.records import Trial
from referee.core.ledger.series import Series
from referee.core.proposers import brief
from referee.core.system.git import Repository

MOST_DIFFS, LONGEST_DIFF = 30, 40_000


class BriefBuilder:
    def __init__(self, series: Series, repository: Repository) -> None:
        self.series, self.repository = series, repository
        self.given: set[int] = set()
        """The conflicts that have gone back to a proposer."""
        self._diffs: dict[str, str] = {}

    @cached_property
    def _recalled(self) -> list[tuple[Trial, str | None]]:
        """What earlier series tried. Read once, since that parses their ledgers."""
        return earlier_trials(self.series)

    def of(self, number: int, left: str, clashed: Trial | None) -> dict[str, Any]:
        """Fields of an `Assignment`."""
        series, file = self.series, self.series.started.config_file
        self.given |= {clashed.number} if clashed else set()
        if series.config.proposer.patches:
            return {"brief": ""}
        own = {f"trial-{trial.number}": (trial, series.dropped(trial)) for trial in series.trials[-MOST_DIFFS:]}
        earlier = {f"earlier-{count}": each for count, each in enumerate(self._recalled[-MOST_DIFFS:], 1)}
        diffs = {
            name: f"{brief.verdict_on(trial, dropped)}\n\n{diff}"
            for name, (trial, dropped) in (earlier | own).items()
            if (diff := self._diff(trial))
        }
        again = clashed and f"{clashed.hypothesis}\n{brief.fenced(self._diff(clashed)[:2500])}"
        inside = file and Path(file).is_relative_to(self.repository.root)
        return {
            "brief": brief.write(series, self.repository, left, self._recalled, number, again or ""),
            "diffs": diffs,
            "retry_of": clashed and clashed.number,
            "config_file": Path(file).relative_to(self.repository.root).as_posix() if file and inside else None,
        }

    def _diff(self, trial: Trial) -> str:
        """One that left the scope may quote a hidden file."""
        if not trial.commit or trial.reason == "scope":
            return ""
        if trial.commit not in self._diffs:
            span = ("-r", "-p", "--no-ext-diff", "--no-textconv", trial.reference, trial.commit)
            text = self.repository.run("diff-tree", *span, check=False)[:LONGEST_DIFF].decode(errors="replace")
            self._diffs = dict(list(self._diffs.items())[-4 * MOST_DIFFS :]) | {trial.commit: text}
        return self._diffs[trial.commit]
