"""A series' record as a commit under refs/referee/<series>/record, which travels through a git remote.

What comes back is untrusted: only the ledger is taken from it, once it has been checked, and all else is derived here.
"""

import os
import re
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core import report
from referee.core.ledger.folder import is_live
from referee.core.ledger.local_paths import FETCHED
from referee.core.ledger.records import Proposed, Trial
from referee.core.ledger.series import LEDGER, Series
from referee.core.search import commits
from referee.core.system import remote
from referee.core.system.git import Repository
from referee.core.system.home import home, remove

FILES = (LEDGER, "config.json", "report.md", "results.tsv")
MAX_LEDGER = 200_000_000
LISTING_TIMEOUT = 20.0
_RECORD = re.compile(r"(?m)^([0-9a-f]+)\s.*?refs/referee/([0-9]{8}-[0-9]{6}-[0-9a-f]{4})/record$")
_OBJECT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def push(series: Series, repository: Repository, timeout: float) -> str:
    """Sends the record, the trials' commits and a confirmed result's branch, never forced. Gives the remote's name."""
    name = remote.require_remote(repository, series.config.ref, "push: true")
    _pack(series, repository)
    refs = commits.ref(series, "*")
    specs = [f"{refs}:{refs}"]
    if series.status == "improved" and not series.fetched:
        specs.append(f"{series.result}:refs/heads/{series.started.branch}")
    _push_large_files(series, repository, name, timeout)
    remote.run_network_command(repository, *remote.PUSH, "--", name, *specs, timeout=timeout)
    return name


def _push_large_files(series: Series, repository: Repository, name: str, timeout: float) -> None:
    """Git LFS uploads from a pre-push hook, and Referee runs no hooks."""
    tips = repository.text("for-each-ref", "--format=%(objectname)", commits.ref(series, "")).split()
    tips = list(dict.fromkeys([series.result, *tips]))
    search = ("-1", "--format=%H", "--no-patch", "--text", "--no-textconv", "-G^oid sha256:[0-9a-f]{64}")
    if repository.text("log", *search, *tips, "--not", f"--remotes={name}", "--"):
        try:
            remote.run_network_command(repository, "lfs", "push", "--", name, *tips, timeout=timeout)
        except SetupError as error:
            raise SetupError(f"its commits hold Git LFS files, which could not be uploaded. {error}") from None


def _pack(series: Series, repository: Repository) -> None:
    ref = commits.ref(series, "record")
    parent = repository.find(ref)
    if parent and not series.ledger.path.read_bytes().startswith(_ledger(repository, series.id)):
        raise SetupError("the series was verified elsewhere at the same time, and that record stands")
    entries = "".join(
        f"100644 blob {repository.text('hash-object', '-w', '--no-filters', '--', str(file))}\t{file.name}\n"
        for file in (series.directory / name for name in FILES)
        if file.exists()
    )
    tree = repository.text("mktree", stdin=entries.encode())
    if not parent or tree != repository.tree(parent):
        repository.set_ref(ref, repository.commit(tree, parent, f"The record of series {series.id}\n"))


def fetch(repository: Repository, name: str | None = None, *, most: int = 1, ref: str = "HEAD") -> None:
    """Stores the newest series whose id or default branch starts with `name`, from the repository or its remote."""
    prefix = (name or "").removeprefix("autoresearch/")
    here = _records(repository.text("for-each-ref", "refs/referee/*/record"), prefix)
    there: dict[str, str] = {}
    if source := remote.remote_of(repository, ref):
        try:
            listing = remote.run_network_command(
                repository, "ls-remote", "--", source, "*/record", timeout=LISTING_TIMEOUT
            )
            there = _records(listing, prefix)
        except SetupError:
            if not here:
                raise
    wanted = sorted(here | there)[-most:]
    if source and (new := [each for each in wanted if each in there and there[each] != here.get(each)]):
        specs = (f"+refs/referee/{each}/*:refs/referee/{each}/*" for each in new)
        remote.run_network_command(repository, *remote.FETCH, "--", source, *specs)
    refused = []
    for each in wanted:
        try:
            _unpack(repository, each)
        except SetupError as error:
            refused.append(error)
    if refused:
        raise refused[-1]


def _records(listing: str, prefix: str) -> dict[str, str]:
    return {series: commit for commit, series in _RECORD.findall(listing) if series.startswith(prefix)}


def _ledger(repository: Repository, series: str) -> bytes:
    blob = f"refs/referee/{series}/record:{LEDGER}"
    if int(repository.text("cat-file", "-s", blob)) > MAX_LEDGER:
        raise SetupError(f"its ledger is over {MAX_LEDGER // 10**6} MB, the limit")
    return repository.blob(blob)


def _unpack(repository: Repository, name: str) -> None:
    directory = home() / "series" / name
    known = Series(directory) if (directory / LEDGER).exists() else None
    try:
        ledger, own = _ledger(repository, name), known.ledger.path.read_bytes() if known else b""
        if ledger == own or not ledger.startswith(own) or (known and is_live(known)):
            return  # a ledger only ever grows
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory) as folder:
            (Path(folder) / LEDGER).write_bytes(ledger)
            as_sent = Series(Path(folder))
            _check(as_sent, name, repository)
            if not known:
                (directory / FETCHED).write_bytes(os.fsencode(repository.root))
            (Path(folder) / LEDGER).replace(directory / LEDGER)
        series = Series(directory)
        (directory / "config.json").write_text(as_sent.config.model_dump_json(indent=2, exclude_none=True))
        report.write(series)
        if series.status == "improved" and not commits.why_not_creatable(repository, series.started.branch):
            commits.place_branch(series, repository, series.result)
    except Exception as error:
        if not known:
            remove(directory)
        if isinstance(error, OSError):
            raise
        cause = re.sub(rf"{re.escape(str(directory))}/\w+/", "", str(error)).rstrip(".")
        raise SetupError(f"The record of series {name} was refused: {cause}.") from None


def _check(series: Series, name: str, repository: Repository) -> None:
    """Ids from the ledger become paths, refs and arguments of git."""
    if series.id != name:
        raise SetupError("its ledger belongs to another series")
    if not (series.baseline and series.finished and series.verification):
        raise SetupError("it has not finished")
    if series.started.at > datetime.now(UTC) + timedelta(days=1):
        raise SetupError("it begins in the future")
    objects = [series.base, series.started.upstream, *(each.commit for each in series.verifications)]
    trials: list[Trial | Proposed] = [
        *series.trials,
        *series.lineage.proposals.values(),
        *series.lineage.near_misses.values(),
    ]
    for trial in trials:
        objects += [trial.reference, trial.commit, trial.tree]
    if not all(_OBJECT.fullmatch(each) for each in objects if each is not None):
        raise SetupError("it names a commit that is no commit id")
    if not all(repository.find(each) for each in (series.base, series.best, series.result)):
        raise SetupError(f"its commits are not in {repository.root}")
