"""A case on its way to another machine. Its commits and the carried files go by the git remote."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from referee.configs.errors import HostFault, SetupError
from referee.core import methods
from referee.core.evaluator.calibration import Calibration
from referee.core.judging.judge import Judge
from referee.core.judging.request import JudgeRequest, JudgeSite, Judgment
from referee.core.model.values import FrozenModel, Summary
from referee.core.system import remote
from referee.core.system.clock import Clock, host_lock
from referee.core.system.git import Repository
from referee.core.system.home import home, remove, without_spaces

KEPT_FOR = 86400.0
"""Seconds after its last case for which a worker keeps a series' checkouts."""
_pushing = threading.Lock()


class RemoteRequest(FrozenModel):
    case: JudgeRequest
    series: str
    repo: str
    carried: str | None
    """A commit that holds the carried files."""


def _refs(series: str) -> str:
    return f"refs/referee-cases/{series}"


def folder() -> Path:
    return without_spaces(home() / "cases")


def send(case: JudgeRequest, site: JudgeSite) -> RemoteRequest:
    repository, config, refs = Repository.open(site.repository), case.evaluator.config, _refs(site.owner)
    name = remote.require_remote(repository, config.ref, "workers")
    with _pushing:
        carried = repository.find(f"{refs}/carried") if config.carry else None
        if config.carry and not carried:
            with repository.index(repository.text("mktree"), site.carried) as env:
                repository.run("-c", "core.autocrlf=false", "add", "--all", "--force", env=env)
                carried = repository.commit(repository.text("write-tree", env=env), None, "The carried files")
            repository.set_ref(f"{refs}/carried", carried)
        for commit in {case.evaluator.baseline, case.reference, case.candidate, case.anchor or case.reference}:
            repository.set_ref(f"{refs}/{commit}", commit)
        try:
            remote.run_network_command(repository, *remote.PUSH, "--", name, f"{refs}/*:{refs}/*")
        except SetupError as error:
            raise HostFault(f"The commits could not be sent to the workers. {error}") from None
    url = remote.without_credentials(repository.text("remote", "get-url", "--", name))
    url = url if remote.is_url(url) else (repository.root / url).resolve().as_uri()
    return RemoteRequest(case=case, series=site.owner, repo=url, carried=carried)


def withdraw(repository: Repository, series: str, ref: str) -> None:
    """Deletes what was sent, here and, if it can, on the remote."""
    names = repository.text("for-each-ref", "--format=%(refname)", f"{_refs(series)}/").split()
    if names and (name := remote.remote_of(repository, ref)):
        with suppress(SetupError):
            remote.run_network_command(
                repository, *remote.PUSH, "--", name, *(f":{each}" for each in names), timeout=60
            )
    repository.run("update-ref", "--stdin", stdin="".join(f"delete {each}\n" for each in names).encode())


def judge(parcel: RemoteRequest) -> Judgment:
    """On the worker."""
    case, site = parcel.case, _receive(parcel)
    with host_lock(Clock()):
        if case.purpose == "baseline":
            found = Judge(site).judge(case)
            assert found.calibration
            (site.folder / "calibration.json").write_text(found.calibration.model_dump_json())
            return found
        own = _calibrated_here(case, site)
        found = Judge(site).judge(own)
    assert found.verdict and case.evaluator.calibration and own.evaluator.calibration
    if own.evaluator.calibration.method != case.evaluator.calibration.method:  # its figures are on another clock
        return found.model_copy(update={"verdict": found.verdict.model_copy(update={"summary": None})})
    if found.verdict.summary and found.verdict.reason == "gain" and case.purpose == "trial":
        _summary_file(site, case.candidate).write_text(found.verdict.summary.model_dump_json())
    return found


def _receive(parcel: RemoteRequest) -> JudgeSite:
    if not parcel.series.replace("-", "").isalnum():
        raise SetupError(f"{parcel.series!r} is no series.")
    repository, refs, own = remote.open_repository(parcel.repo), _refs(parcel.series), folder() / parcel.series
    with remote.clone_lock(repository.root):
        remote.run_network_command(repository, *remote.FETCH, "--", "origin", f"+{refs}/*:{refs}/*")
        if ".gitmodules" in repository.files(parcel.case.evaluator.baseline):
            remote.check_out(repository, parcel.case.evaluator.baseline)
        own.mkdir(parents=True, exist_ok=True)
        own.touch()
        for old in (each for each in folder().iterdir() if time.time() - each.stat().st_mtime > KEPT_FOR):
            remove(old)
        if parcel.carried and not (own / "carry").exists():
            remove(part := own / "carry.part")
            part.mkdir()
            with repository.index(parcel.carried, part) as env:
                repository.run("checkout-index", "--all", env=env)
            part.rename(own / "carry")
    return JudgeSite(repository=repository.root, folder=own, carried=own / "carry", owner=parcel.series)


def _calibrated_here(case: JudgeRequest, site: JudgeSite) -> JudgeRequest:
    """With this host's method, noise and timings. The metric and its rule stay the series'."""
    file, series = site.folder / "calibration.json", case.evaluator.calibration
    assert series
    if not file.exists():
        found = (
            Judge(site)
            .judge(JudgeRequest.of_baseline(case.evaluator.model_copy(update={"calibration": None})))
            .calibration
        )
        assert found
        file.write_text(found.model_dump_json())
    own = Calibration.model_validate_json(file.read_bytes()).model_copy(update={"metric": series.metric})
    method = case.method if own.method == series.method else own.method
    case = case.model_copy(update={"evaluator": case.evaluator.calibrated(own), "method": method})
    if case.purpose != "trial" or not case.recorded or not methods.named(own.method).provisional or not case.anchor:
        return case
    # One run is compared with recorded values, which must be this host's too.
    if not (file := _summary_file(site, case.anchor)).exists():
        again = {"reference": case.evaluator.baseline, "candidate": case.anchor, "recorded": {}}
        verdict = Judge(site).judge(case.model_copy(update=again)).verdict
        if not (verdict and verdict.summary):
            raise HostFault(f"The best does not run on this worker: {verdict and verdict.detail}.")
        file.write_text(verdict.summary.model_dump_json())
    values = Summary.model_validate_json(file.read_bytes()).values
    return case.model_copy(update={"recorded": {workload: [value] for workload, value in values.items()}})


def _summary_file(site: JudgeSite, commit: str) -> Path:
    return site.folder / f"summary-{Repository.open(site.repository).tree(commit)}.json"
