"""`referee show`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from referee.configs.errors import SetupError

if TYPE_CHECKING:
    from referee.core.ledger.series import Series


def show(
    series: str | None = None,
    /,
    *,
    open: bool = False,
    all: bool = False,
    json: bool = False,
    tsv: bool = False,
    trial: int | None = None,
    pr: bool = False,
) -> int:
    """Show the latest series, or the one named.

    Parameters
    ----------
    series
        Its id, the start of its id, or its branch.
    open
        Write report.html as the series stands now, and open it in a browser.
    all
        List the repository's series over time; with --open, on a page with a chart.
    json
        Print JSON.
    tsv
        Print results.tsv.
    trial
        Print that trial's verdict, ref, output and diff.
    pr
        Print a short description for a pull request, in Markdown.
    """
    from referee.cli.terminal import Terminal, print_json
    from referee.core.ledger import catalog
    from referee.core.operations import series_lookup
    from referee.core.report import excerpts, results_tsv, write_page

    formats = [open, json, tsv, pr]
    if formats.count(True) > 1 or (trial is not None and (open or tsv or pr)):
        raise SetupError("Give one of --open, --json, --tsv, --pr and --trial.")
    if all and (series or tsv or pr or trial is not None):
        raise SetupError("--all lists every series; it does not go with a series' name, --tsv, --pr or --trial.")
    repository = catalog.repository_at(Path.cwd())
    if all:
        history = _load_readable(catalog.directories(repository))
        if open:
            from referee.core.operations import overview

            _open_in_browser(overview.write_page(history))
        elif json:
            print_json([stored.to_json() for stored in history])
        else:
            _print_list(history, with_repository=not repository)
        return 0

    stored = series_lookup.find(series, repository)
    if trial is not None and json:
        print_json(excerpts.trial_json(stored, trial))
    elif trial is not None:
        Terminal().show_trial(stored, excerpts.trial_json(stored, trial))
    elif pr:
        print(excerpts.pull_request(stored))
    elif open:
        _open_in_browser(write_page(stored))
    elif json:
        print_json(stored.to_json())
    elif tsv:
        print(results_tsv.render(stored), end="")
    else:
        terminal = Terminal()
        terminal.show_history(stored)
        terminal.show_outcome(stored)
    return 0


def _open_in_browser(page: Path) -> None:
    import webbrowser

    print(page, flush=True)
    if not webbrowser.open(page.as_uri()):
        print("No browser could be started. Open that file yourself; it needs no network.", file=sys.stderr)


def _load_readable(directories: list[Path]) -> list["Series"]:
    """Load the series that can be read, so that one damaged ledger does not hide the others."""
    from referee.core.ledger.series import Series

    readable = []
    for directory in directories:
        try:
            readable.append(Series(directory))
        except SetupError as error:
            print(f"Left out: {error}", file=sys.stderr)
    return readable


def _print_list(history: list["Series"], *, with_repository: bool) -> None:
    from referee.core.model.text import one_line

    if not history:
        print("There is no series yet. Start one with `referee run`.")
        return
    columns = ["series", "status", "trials", "kept", "metric", "baseline", "result", "change", "branch"]
    if with_repository:
        columns.append("repository")
    rows = [columns]
    for series in history:
        cells = _list_cells(series)
        rows.append([one_line(cells.get(column, "-")) for column in columns])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _list_cells(series: "Series") -> dict[str, str]:
    from referee.core.ledger.folder import is_live

    cells = {
        "series": series.id,
        "status": "running (no process)" if series.status == "running" and not is_live(series) else series.status,
        "trials": str(len(series.trials)),
        "kept": str(len(series.keeps)),
        "branch": series.started.branch,
        "repository": series.started.repository,
    }
    if series.baseline:
        metric, verification = series.baseline.metric, series.verification
        before, after = series.values
        cells["metric"] = metric.name
        cells["baseline"] = metric.show(before)
        if series.status == "improved" and verification and verification.tuning:
            cells["result"] = metric.show(after)
            cells["change"] = metric.show_change(verification.tuning.ratio)
    return cells
