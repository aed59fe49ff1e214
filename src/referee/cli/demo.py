"""`referee demo`."""

import shlex
from pathlib import Path


def demo(directory: Path | None = None, /, *, verbose: bool = False, json: bool = False) -> int:
    """Build a small repository and run a series in it, with no key and no network.

    Parameters
    ----------
    directory
        Where to build it. Default: a new temporary folder.
    verbose
        Show the metric's full output, and Prefect's log.
    json
        Print the result as JSON; all else goes to standard error.
    """
    from referee.cli.run import run_series
    from referee.cli.terminal import Terminal
    from referee.core.operations import start
    from referee.core.prepare import demo

    terminal = Terminal(json=json, verbose=verbose)
    folder = demo.build(directory)
    terminal.say(f"The demo's repository is {folder}. Its four proposals are recorded patches; the judging is real.\n")
    series = start.create(start.plan(folder / "referee.yaml", {}, folder))
    status = run_series(series, terminal)
    terminal.say("\nThose commands work in the demo's repository. To use an agent instead of the recorded proposals:")
    terminal.say(f"  cd {shlex.quote(str(folder))} && referee run --agent claude    # or codex, gemini, aider")
    return status
