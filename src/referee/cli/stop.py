"""`referee stop`."""

import time
from pathlib import Path

from referee.configs.errors import SetupError


def stop(series: str | None = None, /, *, wait: bool = False) -> int:
    """End a running series' search after the trial under way. What it has kept is still verified.

    Parameters
    ----------
    series
        Its id, the start of its id, or its branch. Default: the one that is running.
    wait
        Wait until it has finished, and print the result.
    """
    from referee.cli.terminal import Terminal
    from referee.core.ledger import catalog
    from referee.core.ledger.folder import STOP_FILE, is_live
    from referee.core.model.text import listed
    from referee.core.operations import series_lookup

    terminal = Terminal()
    repository = series_lookup.repository_for(Path.cwd())
    if series:
        target = series_lookup.find(series, repository, fetch=False)
    else:
        running = catalog.running(repository)
        if not running:
            where = f" on {repository}" if repository else ""
            raise SetupError(f"No series is running{where}.")
        if len(running) > 1:
            raise SetupError(f"Several series are running: {listed([active.id for active in running])}. Name one.")
        target = running[0]
    if not is_live(target):
        if not target.finished:
            raise SetupError(f"Series {target.id} is not running. Resume it with `referee run --resume {target.id}`.")
        terminal.say(f"Series {target.id} has already finished.")
        return 0
    (target.directory / STOP_FILE).touch()
    terminal.say(f"Series {target.id} starts no more trials. It finishes the one under way, then verifies.")
    while wait and target.directory.exists() and is_live(target):
        time.sleep(0.2)
    if wait and target.ledger.path.exists():
        target.refresh()
        terminal.show_outcome(target)
    return 0
