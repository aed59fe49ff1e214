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
    from referee.core.report import excerpts, results_tsv

    if open + json + tsv + pr > 1 or (trial is not None and (open or tsv or pr)):
        raise SetupError("Give one of --open, --json, --tsv, --pr and --trial.")
    if all and (series or tsv or pr or trial is not None):
        raise SetupError("--all lists every series; it does not go with a series' name, --tsv, --pr or --trial.")
    repository = catalog.repository_at(Path.cwd())
    if all:
        every = _readable(catalog.directories(repository))
        if open:
            from referee.core.operations import overview

            _open(overview.write_page(every))
        elif json:
            print_json([each.to_json() for each in every])
        else:
            _list(every, repositories=not repository)
        return 0
    found = series_lookup.find(series, repository)
    if trial is not None:
        one = excerpts.trial_json(found, trial)
        print_json(one) if json else Terminal().trial(found, one)
    elif pr:
        print(excerpts.pull_request(found))
    elif open:
        from referee.core import report

        _open(report.write_page(found))
    elif json:
        print_json(found.to_json())
    elif tsv:
        print(results_tsv.render(found), end="")
    else:
        Terminal().replay(found)
    return 0


def _open(page: Path) -> None:
    import webbrowser

    print(page, flush=True)
    if not webbrowser.open(page.as_uri()):
        print("No browser could be started. Open that file yourself; it needs no network.", file=sys.stderr)


def _readable(directories: list[Path]) -> list["Series"]:
    """One damaged ledger does not hide the others."""
    from referee.core.ledger.series import Series

    found = []
    for directory in directories:
        try:
            found.append(Series(directory))
        except SetupError as error:
            print(f"Left out: {error}", file=sys.stderr)
    return found


def _list(every: list["Series"], *, repositories: bool) -> None:
    from referee.core.model.text import one_line

    if not every:
        print("There is no series yet. Start one with `referee run`.")
        return
    rows = [["series", "status", "trials", "kept", "metric", "baseline", "result", "change", "branch", "repository"]]
    rows += [[one_line(cell) for cell in _row(series)] for series in every]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][: None if repositories else -1]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=False)).rstrip())


def _row(series: "Series") -> list[str]:
    from referee.core.ledger.folder import is_live

    status = "running (no process)" if series.status == "running" and not is_live(series) else series.status
    values = ["-"] * 4
    if series.baseline:
        metric, verification = series.baseline.metric, series.verification
        values[:2] = metric.name, metric.show(series.values[0])
        if series.status == "improved" and verification and verification.tuning:
            values[2:] = metric.show(series.values[1]), metric.show_change(verification.tuning.ratio)
    counts = (str(len(series.trials)), str(len(series.keeps)))
    return [series.id, status, *counts, *values, series.started.branch, series.started.repository]
