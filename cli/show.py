"""`referee show`."""

from pathlib import Path

from referee.configs.errors import SetupError


def show(series: str | None = None, /, *, all: bool = False, json: bool = False, tsv: bool = False) -> int:
    """Show the latest series, or the one named.

    Parameters
    ----------
    series
        Its id, the start of its id, or its branch.
    all
        List the repository's series over time.
    json
        Print JSON.
    tsv
        Print results.tsv.
    """
    from referee.cli.terminal import Terminal, print_json
    from referee.core.report import table
    from referee.core.state import catalog
    from referee.core.state.series import Series

    if tsv and (json or all):
        raise SetupError("--tsv prints one series' trials; it does not go with --json or --all.")
    repository = catalog.repository_at(Path.cwd())
    if all:
        every = [Series(directory) for directory in catalog.directories(repository)]
        print_json([each.to_json() for each in every]) if json else Terminal().listing(every)
        return 0
    found = catalog.find(series, repository)
    if json:
        print_json(found.to_json())
    elif tsv:
        print(table.render(found), end="")
    else:
        Terminal().replay(found)
    return 0
