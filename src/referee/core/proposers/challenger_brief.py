"""The brief that a challenger gets. Like a proposer's, its size is bounded, and it reveals no held-out workload."""

from referee.core.guards.challenger import SCRIPT_SECONDS
from referee.core.ledger.series import Series
from referee.core.proposers import brief, challenger
from referee.core.proposers.held_out import HeldOut

MAX_DIFF_CHARACTERS = 30_000
_TASK = f"""\
## Your task
The current folder holds the code after the change. The change is meant to keep the code's behaviour, unless the goal
says otherwise, and it passes the checks. Find a way of using the code that worked before and no longer does. Go through
every part of the diff: think of options, hooks, subclasses, unusual inputs, reused objects and the order of calls.
- Write each attempt as one script in the folder {challenger.FOLDER}/. It starts with a `#!` line, needs no other file
  of yours, exits 0 if the code behaves as it did BEFORE the change, and otherwise prints what differs and fails.
- Use the code as a caller would, through its public interface. Load it from the current folder, and not from an
  installed copy.
- Referee copies each script into the root of the old and of the new code, and runs it there several times, for at most
  {SCRIPT_SECONDS:.0f} seconds, with no network. It may write only to $TMPDIR.
- A script counts only if it passes on the old code and fails on the new, every time. Nothing that you say counts.
- These do not count: reading the source or git, timing the code, chance, and private names.
- Leave your best attempts even if they pass on both: they show what was tried.
- At most {challenger.MAX_SCRIPTS} scripts of {challenger.MAX_SCRIPT_BYTES // 1000} kB are read.
- Your other edits are thrown away. Nobody is there to answer questions."""
_TASK_FOR_SHELL_USERS = """
- $REFEREE_CHALLENGES is that folder. To try a script on the old code, run `git apply -R "$REFEREE_DIFF"` in the root,
  and any set-up again. Do not run Referee itself."""


def write(series: Series, diff: str, held_out: HeldOut) -> str:
    config = series.config
    commands = [f"- Set-up: {config.setup}"] if config.setup else []
    commands += [f"- Check: {check}" for check in config.checks]
    commands += [f"- Benchmark: {command}" for command in config.metric.workloads().values()]
    if config.workdir:
        commands.append(f"- These run in the folder {config.workdir}.")
    task = _TASK
    if not config.with_challenger_proposing().proposer.model:  # The built-in agent cannot run commands.
        task += _TASK_FOR_SHELL_USERS
    parts = [
        "# Try to break this change",
        brief.section("The goal of the change", brief.goal(series), 2000, held_out),
        brief.section("How the code is run", "\n".join(commands), 3000, held_out),
        brief.section("The change", brief.fenced(diff), MAX_DIFF_CHARACTERS, held_out),
        task,
    ]
    return "\n\n".join(parts) + "\n"
