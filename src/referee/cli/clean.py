"""`referee clean`."""

from pathlib import Path

from referee.configs.errors import SetupError


def clean(*, older_than: str | None = None, all: bool = False, unmerged: bool = False, dry_run: bool = False) -> int:
    """Remove checkouts and caches, and with --older-than, old series.

    Parameters
    ----------
    older_than
        Also remove this repository's series that ended longer ago, such as 30d, with their refs and branches.
    all
        With --older-than: those of every repository.
    unmerged
        With --older-than: even those whose gain is not merged.
    dry_run
        Print what would go; remove nothing.
    """
    from referee.cli.terminal import Terminal
    from referee.configs.units import format_value, parse_quantity
    from referee.core.operations import series_lookup
    from referee.core.operations.cleanup import Cleanup

    age = None
    if older_than is not None:
        try:
            quantity = parse_quantity(older_than)
        except ValueError:
            quantity = None
        if not quantity or quantity.unit != "seconds" or quantity.value < 0:
            raise SetupError(f"--older-than: {older_than!r} is not an age. Write one such as 12h, 30d or 8w.")
        age = quantity.value
    elif unmerged:
        raise SetupError("--unmerged goes with --older-than, which says what series to remove.")
    terminal, freed = Terminal(), []
    for item in Cleanup(None if all else series_lookup.repository_for(Path.cwd()), age, unmerged, dry_run).run():
        if item.action == "kept":
            terminal.say(f"Kept {item.what}")
        else:
            freed.append(item.size)
            terminal.say(f"{'Would remove' if dry_run else 'Removed'} {item.what} ({format_value(item.size, 'bytes')})")
    total = f"{'That would free' if dry_run else 'Freed'} {format_value(sum(freed), 'bytes')}."
    terminal.say(total if freed else "There is nothing to remove.")
    return 0
