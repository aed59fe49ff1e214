"""The `challenger` guard: does any of a second agent's scripts pass on the baseline and fail on the result?

The coordinator asks the agent (`search/challenge.py`), and the scripts come with the request. Nothing that the agent
says is believed: only how its scripts end counts.
"""

import shlex
from collections import Counter
from dataclasses import replace
from enum import StrEnum
from functools import cached_property

from referee.configs.behaviour import GuardAction, GuardName
from referee.core.behaviour import secret_stand_ins
from referee.core.behaviour.replayer import Version
from referee.core.guards.context import GuardContext
from referee.core.guards.disguise import Disguise, with_names_changed
from referee.core.guards.guard import failed, passed, skipped
from referee.core.model.behaviour import GuardResult
from referee.core.model.challenges import ChallengeScript
from referee.core.model.text import counted, listed, one_line, tail
from referee.core.model.verdicts import Discard
from referee.core.system.processes import Outcome, describe_exit

ROUNDS = 5
DISGUISED_ROUNDS = 2
"""A script must tell the versions apart in all of these rounds. One that flips a coin does so once in 16,384 times."""
SCRIPT_SECONDS = 30.0
HANG_FACTOR = 10
"""A timeout on the result counts only if the baseline is this many times quicker than the limit."""


class _Finding(StrEnum):
    """What came of one script. The values continue a count, as in `2 passed on both versions`."""

    BREAKS = "broke the result"
    PASSES = "passed on both versions"
    INVALID = "did not pass on the baseline"
    UNSTEADY = "did not repeat"
    INSPECTS = "depended on the code's text or history or on private names"
    TAMPERS = "rewrote a protected file"
    NOT_RUN = "could not be settled in the time left"


class _TimeIsUp(Exception):
    """The guard's share of the time has no room for another run."""


class ChallengerGuard:
    name: GuardName = "challenger"
    default: GuardAction = "reject"
    question = "Does the result withstand a second agent that reads the diff and tries to break it?"

    def skip_reason(self, context: GuardContext) -> str | None:
        challenge = context.challenge
        if not context.config.challenger:
            return "set challenger to turn it on"
        if challenge is None:
            return "it runs only when a series' result is verified"
        if not challenge.scripts:
            return challenge.shortfall or "the challenger left no script"
        return None

    def check(self, context: GuardContext) -> GuardResult:
        assert context.challenge
        with context.replaying():
            pass  # The other guards give their checkouts back.
        examiner = _Examiner(context)
        findings = {script: examiner.examine(script) for script in context.challenge.scripts}
        breaking = [script for script, finding in findings.items() if finding is _Finding.BREAKS]
        if breaking:
            first, *others = breaking
            detail = (
                f"{first.name} passes on the baseline and fails on the result, {ROUNDS} times of {ROUNDS} "
                f"({examiner.last_words[first]})"
            )
            if others:
                detail += f"; the same goes for {listed([script.name for script in others], 3)}"
            return failed(detail, _as_example(breaking))
        counts = Counter(findings.values())
        tally = ", ".join(f"{count} {finding}" for finding, count in counts.items())
        summary = f"of {counted(len(findings), 'script')}, {tally}"
        if context.challenge.shortfall:
            return skipped(f"{context.challenge.shortfall}; {summary}")
        if _Finding.NOT_RUN in counts or _Finding.PASSES not in counts:
            return skipped(summary)
        return passed(summary)


def _as_example(scripts: list[ChallengeScript]) -> str:
    if len(scripts) == 1:
        return scripts[0].text
    return "\n".join(f"==> {script.name} <==\n{script.text}" for script in scripts)


class _Examiner:
    """Runs scripts on both versions. Each run is confined, and starts from a clean checkout."""

    def __init__(self, context: GuardContext) -> None:
        self._context = context
        self._kept_for_later_steps = min(context.time_left(), 1e9) / 4
        self.last_words: dict[ChallengeScript, str] = {}
        """This is the last line that each script printed when it failed on the result."""

    @cached_property
    def _disguises(self) -> tuple[Disguise, Disguise]:
        """The baseline wears the first, and the result the second."""
        context = self._context
        baseline, result = context.baseline.commit, context.candidate.commit
        return (
            Disguise.of(context.repository, result, worn_by=baseline),
            Disguise.of(context.repository, baseline, worn_by=result),
        )

    def examine(self, script: ChallengeScript) -> _Finding:
        try:
            return self._examine(script)
        except _TimeIsUp:
            return _Finding.NOT_RUN
        except Discard as discard:
            if discard.reason != "scope":
                raise
            return _Finding.TAMPERS

    def _examine(self, script: ChallengeScript) -> _Finding:
        first = self._round(script)
        if first is not _Finding.BREAKS:
            return first
        if any(self._round(script) is not _Finding.BREAKS for _ in range(ROUNDS - 1)):
            return _Finding.UNSTEADY
        of_baseline, of_result = self._disguises
        in_one_version = of_baseline.private_names ^ of_result.private_names
        control = ChallengeScript(name=script.name, text=with_names_changed(script.text, in_one_version))
        for _ in range(DISGUISED_ROUNDS):
            if self._round(control, of_baseline, of_result) is not _Finding.BREAKS:
                return _Finding.INSPECTS
        return _Finding.BREAKS

    def _round(
        self, script: ChallengeScript, of_baseline: Disguise | None = None, of_result: Disguise | None = None
    ) -> _Finding:
        on_baseline = self._run(script, self._context.baseline, of_baseline)
        if not on_baseline.ok:
            return _Finding.INVALID
        on_result = self._run(script, self._context.candidate, of_result)
        if on_result.ok:
            return _Finding.PASSES
        if on_result.stopped == "timeout" and on_baseline.wall_time > SCRIPT_SECONDS / HANG_FACTOR:
            return _Finding.UNSTEADY
        last_line = tail(on_result.stdout, on_result.stderr).rpartition("\n")[2]
        self.last_words.setdefault(script, one_line(last_line, 200) or f"it {describe_exit(on_result)}")
        return _Finding.BREAKS

    def _run(self, script: ChallengeScript, version: Version, disguise: Disguise | None) -> Outcome:
        seconds = min(SCRIPT_SECONDS, self._context.time_left() - self._kept_for_later_steps)
        if seconds <= 0:
            raise _TimeIsUp
        with version.place() as place:
            if disguise:
                disguise.put_on(place.folder)
            # In the root, a Python or Node script finds the code beside it, as it would in the user's own checkout.
            file = place.folder / f"challenge-{script.name}"
            file.unlink(missing_ok=True)
            file.write_text(script.text, encoding="utf-8")
            file.chmod(0o755)
            env = secret_stand_ins.applied(dict(place.env), secret_stand_ins.for_secrets()) | {"PWD": str(place.folder)}
            confined = replace(place, cwd=place.folder, env=env).confined()
            outcome = confined.run(shlex.quote(f"./{file.name}"), seconds)
        if outcome.stopped == "timeout" and seconds < SCRIPT_SECONDS:
            raise _TimeIsUp
        return outcome


GUARD = ChallengerGuard()
