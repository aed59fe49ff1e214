"""Pushes and fetches the record of a series: a commit under refs/referee/<series>/record that holds its ledger.

A fetched record is untrusted. Only its ledger is taken, once that has been checked, and all else is derived here.
"""

import os
import re
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core import report
from referee.core.ledger import catalog
from referee.core.ledger.folder import is_live
from referee.core.ledger.local_paths import FETCHED
from referee.core.ledger.migration import with_current_format
from referee.core.ledger.records import Proposed, Trial
from referee.core.ledger.series import LEDGER, Series
from referee.core.search import commits
from referee.core.system import remote
from referee.core.system.git import Repository
from referee.core.system.home import remove

FILES = (LEDGER, "config.json", "report.md", "results.tsv")
MAX_LEDGER = 200_000_000
LISTING_TIMEOUT = 20.0
_RECORD_REF = re.compile(r"(?m)^([0-9a-f]+)\s.*?refs/referee/([0-9]{8}-[0-9]{6}-[0-9a-f]{4})/record$")
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def push(series: Series, repository: Repository, timeout: float) -> str:
    """Sends the record, the trials' commits and the branch of a confirmed result. Returns the remote's name."""
    name = remote.require_remote(repository, series.config.ref, "push: true")
    _commit_record(series, repository)
    refs, best = commits.ref(series, "*"), commits.ref(series, "best")
    specs = [f"{refs}:{refs}"]
    if not series.fetched and repository.find(best):
        specs.insert(0, f"+{best}:{best}")  # Only this ref is forced: a rebuilt best does not descend from the last.
    if series.status == "improved" and not series.fetched:
        specs.append(f"{series.result}:refs/heads/{series.started.branch}")
    _push_large_files(series, repository, name, timeout)
    remote.run_network_command(repository, *remote.PUSH, "--", name, *specs, timeout=timeout)
    return name


def _push_large_files(series: Series, repository: Repository, name: str, timeout: float) -> None:
    """Git LFS uploads from a pre-push hook, and Referee runs no hooks."""
    tips = repository.text("for-each-ref", "--format=%(objectname)", commits.ref(series, "")).split()
    tips = list(dict.fromkeys([series.result, *tips]))
    find_pointer = ("-1", "--format=%H", "--no-patch", "--text", "--no-textconv", "-G^oid sha256:[0-9a-f]{64}")
    if repository.text("log", *find_pointer, *tips, "--not", f"--remotes={name}", "--"):
        try:
            remote.run_network_command(repository, "lfs", "push", "--", name, *tips, timeout=timeout)
        except SetupError as error:
            raise SetupError(f"its commits hold Git LFS files, which could not be uploaded. {error}") from None


def _continues(ledger: bytes, earlier: bytes) -> bool:
    """Whether the ledger is the earlier one, with nothing but appends and a migration since."""
    return with_current_format(ledger).startswith(with_current_format(earlier))


def _commit_record(series: Series, repository: Repository) -> None:
    ref = commits.ref(series, "record")
    parent = repository.find(ref)
    if parent and not _continues(series.ledger.path.read_bytes(), _recorded_ledger(repository, series.id)):
        raise SetupError("the series was verified elsewhere at the same time, and that record stands")
    entries = ""
    for name in FILES:
        if (series.directory / name).exists():
            blob = repository.text("hash-object", "-w", "--no-filters", "--", str(series.directory / name))
            entries += f"100644 blob {blob}\t{name}\n"
    tree = repository.text("mktree", stdin=entries.encode())
    if not parent or tree != repository.tree(parent):
        repository.set_ref(ref, repository.commit(tree, parent, f"The record of series {series.id}\n"))


def fetch(repository: Repository, name: str | None = None, *, most: int = 1, ref: str = "HEAD") -> None:
    """Stores the newest series whose id or default branch starts with `name`, from the repository or its remote."""
    prefix = (name or "").removeprefix("autoresearch/")
    local = _parse_records(repository.text("for-each-ref", "refs/referee/*/record"), prefix)
    on_remote: dict[str, str] = {}
    source = remote.remote_of(repository, ref)
    if source:
        try:
            command = ("ls-remote", "--", source, "*/record")
            listing = remote.run_network_command(repository, *command, timeout=LISTING_TIMEOUT)
            on_remote = _parse_records(listing, prefix)
        except SetupError:
            if not local:
                raise
    wanted = sorted(local | on_remote)[-most:]
    changed = [series for series in wanted if series in on_remote and on_remote[series] != local.get(series)]
    if source and changed:
        specs = [f"+refs/referee/{series}/*:refs/referee/{series}/*" for series in changed]
        remote.run_network_command(repository, *remote.FETCH, "--", source, *specs)
    refusals = []
    for series in wanted:
        try:
            _store(repository, series)
        except SetupError as error:
            refusals.append(error)
    if refusals:
        raise refusals[-1]


def _parse_records(listing: str, prefix: str) -> dict[str, str]:
    """Returns the commit of each record in a listing of refs, by the series' id."""
    return {series: commit for commit, series in _RECORD_REF.findall(listing) if series.startswith(prefix)}


def _recorded_ledger(repository: Repository, series: str) -> bytes:
    blob = f"refs/referee/{series}/record:{LEDGER}"
    if int(repository.text("cat-file", "-s", blob)) > MAX_LEDGER:
        raise SetupError(f"its ledger is over {MAX_LEDGER // 10**6} MB, the limit")
    return repository.blob(blob)


def _store(repository: Repository, name: str) -> None:
    """Makes a series' folder from its record, or adds to the folder what the record has that is new."""
    directory = catalog.folder() / name
    known = Series(directory) if (directory / LEDGER).exists() else None
    try:
        ledger = _recorded_ledger(repository, name)
        stored = known.ledger.path.read_bytes() if known else b""
        if len(ledger) == len(stored) or not _continues(ledger, stored) or (known and is_live(known)):
            return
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
    """Ids from the ledger become paths, refs and arguments of git, so they must be what they claim to be."""
    if series.id != name:
        raise SetupError("its ledger belongs to another series")
    if not (series.baseline and series.finished and series.verification):
        raise SetupError("it has not finished")
    if series.started.at > datetime.now(UTC) + timedelta(days=1):
        raise SetupError("it begins in the future")
    lineage = series.lineage
    ids = [series.started.upstream, *lineage.commits, *(verification.commit for verification in series.verifications)]
    candidates: list[Trial | Proposed] = [*lineage.trials, *lineage.proposals.values(), *lineage.near_misses.values()]
    for candidate in candidates:
        ids += [candidate.reference, candidate.commit, candidate.tree]
    ids += [trial.against for trial in lineage.trials]
    if not all(_OBJECT_ID.fullmatch(object_id) for object_id in ids if object_id is not None):
        raise SetupError("it names a commit that is no commit id")
    if not all(repository.find(commit) for commit in (series.base, series.best, series.result)):
        raise SetupError(f"its commits are not in {repository.root}")
