"""The API's functions."""

import os
from collections.abc import Sequence
from pathlib import Path

from referee.api._child import run_command
from referee.api._results import Series, Verdict, series_of, verdict_of
from referee.configs.errors import SetupError
from referee.core.ledger import catalog
from referee.core.operations import series_lookup

AnyPath = str | os.PathLike[str]


def run(
    config: AnyPath | None = None,
    *,
    cwd: AnyPath = ".",
    metric: str | None = None,
    checks: Sequence[str] = (),
    patches: AnyPath | None = None,
    proposer: str | None = None,
    max_iter: int | None = None,
    time: str | None = None,
    progress: bool = False,
) -> Series:
    """Runs a series to its end, as `referee run` does in `cwd`. The keywords override the config, as flags do.

    A series with no gain is a result, not an error. Bad input or a broken set-up raises SetupError.
    """
    flags = {"metric": metric, "check": checks, "patches": patches, "proposer": proposer}
    printed = run_command("run", [config], flags | {"max-iter": max_iter, "time": time}, _folder(cwd), progress)
    return series_of(series_lookup.find(printed["directory"]))


def compare(
    base: str,
    candidate: str | None = None,
    *,
    cwd: AnyPath = ".",
    config: AnyPath | None = None,
    metric: str | None = None,
    checks: Sequence[str] = (),
    min_gain: str | None = None,
    max_regression: str | None = None,
    progress: bool = False,
) -> Verdict:
    """Judges `candidate` (default: the working tree) against `base`, as `referee compare` does in `cwd`."""
    flags = {"config": config, "metric": metric, "check": checks, "min-gain": min_gain}
    flags |= {"max-regression": max_regression}
    return verdict_of(run_command("compare", [base, candidate], flags, _folder(cwd), progress))


def load(series: AnyPath | None = None, *, cwd: AnyPath = ".") -> Series:
    """The series with this id, start of an id, branch or folder; or the latest of the repository at `cwd`."""
    name = None if series is None else os.fspath(series)
    return series_of(series_lookup.find(name, catalog.repository_at(_folder(cwd))))


def _folder(cwd: AnyPath) -> Path:
    folder = Path(cwd).expanduser().absolute()
    if not folder.is_dir():
        raise SetupError(f"There is no folder {folder}.")
    return folder
