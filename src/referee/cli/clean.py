"""`referee clean`."""

from contextlib import suppress
from pathlib import Path

from referee.configs.errors import SetupError
from referee.configs.units import format_value, parse_quantity


def clean(*, older_than: str | None = None, all: bool = False, unmerged: bool = False, dry_run: bool = False) -> int:
    """Remove checkouts and caches, and with --older-than, old series.

    Parameters
    ----------
    older_than
        Also remove this repository's series that ended longer ago, such as 30d, with their refs and branches.
    all
        With --older-than: remove the old series of every repository.
    unmerged
        With --older-than: also remove those whose gain is not merged.
    dry_run
        Print what would be removed; remove nothing.
    """
    from referee.cli.terminal import Terminal
    from referee.core.operations import series_lookup
    from referee.core.operations.cleanup import Cleanup

    if unmerged and older_than is None:
        raise SetupError("--unmerged goes with --older-than, which says what series to remove.")
    age = None if older_than is None else _parse_age(older_than)
    repository = None if all else series_lookup.repository_for(Path.cwd())
    removed, freed = ("Would remove", "That would free") if dry_run else ("Removed", "Freed")

    terminal = Terminal()
    sizes = []
    for item in Cleanup(repository, age, unmerged, dry_run).run():
        if item.action == "kept":
            terminal.say(f"Kept {item.what}")
        else:
            sizes.append(item.size)
            terminal.say(f"{removed} {item.what} ({format_value(item.size, 'bytes')})")
    terminal.say(f"{freed} {format_value(sum(sizes), 'bytes')}." if sizes else "There is nothing to remove.")
    return 0


def _parse_age(text: str) -> float:
    with suppress(ValueError):
        quantity = parse_quantity(text)
        if quantity.unit == "seconds" and quantity.value >= 0:
            return quantity.value
    raise SetupError(f"--older-than: {text!r} is not an age. Write one such as 12h, 30d or 8w.")
