"""`referee prepare`."""

import os
from pathlib import Path

from referee.configs.errors import SetupError


def prepare(
    *,
    record: str | None = None,
    sample: list[Path] | None = None,
    check: list[str] | None = None,
    goal: str | None = None,
    proposer: str | None = None,
    agent: str | None = None,
    model: str | None = None,
    base_url: str | None = None,
    max_iter: int = 3,
    json: bool = False,
) -> int:
    """Build a benchmark for a repository that has none, prove it, and write referee.yaml. Overwrites nothing.

    Parameters
    ----------
    record
        A command that runs your Python code, whose calls become the benchmark. Default: the tests.
    sample
        A real input for the benchmark, or a folder of them. May be repeated.
    check
        A command that must exit 0. May be repeated. Default: the recorded command if it runs tests, or else the tests.
    goal
        What should get faster. A proposer writes the benchmark from it.
    proposer
        Have this command write the benchmark.
    agent
        Have claude, codex, gemini or aider write it.
    model
        Have the built-in agent write it, on provider:name.
    base_url
        The model's endpoint.
    max_iter
        How many tries a proposer gets to write the benchmark. Default: 3.
    json
        Print the result as JSON; all else goes to standard error.
    """
    from referee.cli.terminal import Terminal
    from referee.core.prepare import request as prepare_request
    from referee.deployments import local_run

    if max_iter < 1:
        raise SetupError("--max-iter must be 1 or more.")
    flags = {"command": proposer, "agent": agent, "model": model, "base_url": base_url}
    overrides = {f"proposer.{key}": value for key, value in flags.items() if value}
    planned = prepare_request.plan(Path.cwd(), record, goal, overrides, samples=sample or [], checks=check or [])
    terminal = Terminal(json=json, verbose=False)
    with terminal.watching():
        result = local_run.prepare(planned, max_iter)
    terminal.show_preparation(result)
    if not result["config"]:
        failed = result["proof"][-1]
        too_little_work = planned.record and failed["name"] == "editable"
        advice = ". Give --sample, or record a command with larger inputs." if too_little_work else ""
        raise SetupError(f"The harness is refused, and nothing was written: {failed['detail']}{advice}")
    terminal.say(
        f"\nWrote {os.path.relpath(result['config'])} and {prepare_request.BENCH}/. Neither need be committed."
    )
    terminal.say("Start a series: referee run --agent claude (or --model, --proposer, --patches)")
    return 0
