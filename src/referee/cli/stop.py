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

    terminal, repository = Terminal(), series_lookup.repository_for(Path.cwd())
    if series:
        found = series_lookup.find(series, repository, fetch=False)
    else:
        live = catalog.running(repository)
        if not live:
            raise SetupError(f"No series is running{f' on {repository}' if repository else ''}.")
        if len(live) > 1:
            raise SetupError(f"Several series are running: {listed([each.id for each in live])}. Name one.")
        found = live[0]
    if not is_live(found):
        if not found.finished:
            raise SetupError(f"Series {found.id} is not running. Go on with `referee run --resume {found.id}`.")
        terminal.say(f"Series {found.id} has already finished.")
        return 0
    (found.directory / STOP_FILE).touch()
    terminal.say(f"Series {found.id} starts no more trials. It finishes the one under way, then verifies.")
    while wait and found.directory.exists() and is_live(found):
        time.sleep(0.2)
    if wait and found.ledger.path.exists():
        found.refresh()
        terminal.end(found)
    return 0
