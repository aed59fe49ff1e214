"""Sends a request for a verdict to another machine, and judges it there.

The request itself, its commits and the carried files travel by the git remote, which has no limit on their size.
Prefect carries only their ids and the config.
"""

import json
import threading
import time
from contextlib import suppress
from pathlib import Path

from referee.configs.errors import HostFault, SetupError
from referee.configs.schema import Config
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
"""A worker keeps a series' checkouts for this many seconds after its last request."""
_REQUEST_FILE = "request.json"
_CALIBRATION_FILE = "calibration.json"
_pushing = threading.Lock()


class RemoteRequest(FrozenModel):
    """The parameter of a `judge` flow run. Prefect refuses parameters of over 512 kB, so this must stay small."""

    series: str
    repo: str
    config: Config
    """This is left out of the commit, since only `push: true` lets the config go to the remote."""
    request: str
    """The commit that holds the rest of the `JudgeRequest`."""
    carried: str | None
    """The commit that holds the carried files."""


def _refs(series: str) -> str:
    return f"refs/referee-cases/{series}"


def folder() -> Path:
    """Returns the folder in which a worker keeps each series' checkouts."""
    return without_spaces(home() / "cases")


def send(request: JudgeRequest, site: JudgeSite) -> RemoteRequest:
    """Pushes all that a worker needs for the request, and returns what tells the worker where to find it."""
    repository = Repository.open(site.repository)
    config, refs = request.evaluator.config, _refs(site.owner)
    name = remote.require_remote(repository, config.ref, "workers")
    with _pushing:
        carried = _commit_carried_files(repository, site) if config.carry else None
        request_commit = _commit_request(repository, request, f"{refs}/requests")
        for commit in {
            request.evaluator.baseline,
            request.reference,
            request.candidate,
            request.anchor,
            request.parent,
        }:
            if commit:
                repository.set_ref(f"{refs}/{commit}", commit)
        try:
            # Forced, because an earlier run of the series may have been unable to withdraw these refs.
            remote.run_network_command(repository, *remote.PUSH, "--", name, f"+{refs}/*:{refs}/*")
        except SetupError as error:
            raise HostFault(f"The commits could not be sent to the workers. {error}") from None
    url = remote.without_credentials(repository.text("remote", "get-url", "--", name))
    if not remote.is_url(url):
        url = (repository.root / url).resolve().as_uri()
    return RemoteRequest(series=site.owner, repo=url, config=config, request=request_commit, carried=carried)


def _commit_carried_files(repository: Repository, site: JudgeSite) -> str:
    ref = f"{_refs(site.owner)}/carried"
    if commit := repository.find(ref):
        return commit
    with repository.index(repository.text("mktree"), site.carried) as env:
        repository.run("-c", "core.autocrlf=false", "add", "--all", "--force", env=env)
        commit = repository.commit(repository.text("write-tree", env=env), None, "The carried files")
    repository.set_ref(ref, commit)
    return commit


def _commit_request(repository: Repository, request: JudgeRequest, ref: str) -> str:
    """Each request is a child of the last, so git sends only how their inputs differ."""
    content = request.model_dump_json(exclude={"evaluator": {"config"}}).encode()
    blob = repository.text("hash-object", "-w", "--stdin", stdin=content)
    tree = repository.text("mktree", stdin=f"100644 blob {blob}\t{_REQUEST_FILE}\n".encode())
    commit = repository.commit(tree, repository.find(ref), f"Judge {request.name}\n")
    repository.set_ref(ref, commit)
    return commit


def withdraw(repository: Repository, series: str, ref: str) -> None:
    """Deletes the refs that `send` made, here and, if it can, on the remote."""
    sent = repository.text("for-each-ref", "--format=%(refname)", f"{_refs(series)}/").split()
    remote_name = remote.remote_of(repository, ref)
    if sent and remote_name:
        deletions = [f":{name}" for name in sent]
        with suppress(SetupError):
            remote.run_network_command(repository, *remote.PUSH, "--", remote_name, *deletions, timeout=60)
    repository.run("update-ref", "--stdin", stdin="".join(f"delete {name}\n" for name in sent).encode())


def receive(sent: RemoteRequest) -> tuple[JudgeRequest, JudgeSite]:
    """On the worker: fetches the request and what it needs."""
    if not sent.series.replace("-", "").isalnum():
        raise SetupError(f"{sent.series!r} is not the id of a series.")
    repository = remote.open_repository(sent.repo)
    refs, work = _refs(sent.series), folder() / sent.series
    with remote.clone_lock(repository.root):
        remote.run_network_command(repository, *remote.FETCH, "--", "origin", f"+{refs}/*:{refs}/*")
        fields = json.loads(repository.blob(f"{repository.resolve(sent.request)}:{_REQUEST_FILE}"))
        fields["evaluator"]["config"] = sent.config
        request = JudgeRequest.model_validate(fields)
        if ".gitmodules" in repository.files(request.evaluator.baseline):
            remote.check_out(repository, request.evaluator.baseline)
        work.mkdir(parents=True, exist_ok=True)
        work.touch()
        _remove_unused_checkouts()
        if sent.carried and not (work / "carry").exists():
            _check_out_carried_files(repository, sent.carried, work / "carry")
    return request, JudgeSite(repository=repository.root, folder=work, carried=work / "carry", owner=sent.series)


def _remove_unused_checkouts() -> None:
    for work in folder().iterdir():
        if time.time() - work.stat().st_mtime > KEPT_FOR:
            remove(work)


def _check_out_carried_files(repository: Repository, commit: str, target: Path) -> None:
    partial_copy = target.with_suffix(".part")
    remove(partial_copy)
    partial_copy.mkdir()
    with repository.index(commit, partial_copy) as env:
        repository.run("checkout-index", "--all", env=env)
    partial_copy.rename(target)


def judge(sent: RemoteRequest) -> Judgment:
    """On the worker: judges the request by this host's own calibration."""
    request, site = receive(sent)
    with host_lock(Clock()):
        if request.purpose == "baseline":
            return _calibrate(request, site)
        local_request = _calibrated_here(request, site)
        judgment = Judge(site).judge(local_request)
    verdict = judgment.verdict
    assert verdict and request.evaluator.calibration and local_request.evaluator.calibration
    if local_request.evaluator.calibration.method != request.evaluator.calibration.method:
        # These figures are on another clock than the series' other figures.
        return judgment.model_copy(update={"verdict": verdict.model_copy(update={"summary": None})})
    if verdict.summary and verdict.reason == "gain" and request.purpose == "trial":
        _summary_file(site, request.candidate).write_text(verdict.summary.model_dump_json())
    return judgment


def _calibrate(request: JudgeRequest, site: JudgeSite) -> Judgment:
    judgment = Judge(site).judge(request)
    assert judgment.calibration
    (site.folder / _CALIBRATION_FILE).write_text(judgment.calibration.model_dump_json())
    return judgment


def _calibrated_here(request: JudgeRequest, site: JudgeSite) -> JudgeRequest:
    """Gives the request this host's method, noise and timings. The metric and its rule stay those of the series."""
    of_series = request.evaluator.calibration
    assert of_series
    file = site.folder / _CALIBRATION_FILE
    if not file.exists():
        _calibrate(JudgeRequest.of_baseline(request.evaluator.model_copy(update={"calibration": None})), site)
    local = Calibration.model_validate_json(file.read_bytes()).model_copy(update={"metric": of_series.metric})
    method = request.method if local.method == of_series.method else local.method
    request = request.model_copy(update={"evaluator": request.evaluator.calibrated(local), "method": method})
    compared_with = methods.named(local.method).recorded_from(request.anchor)
    if request.purpose == "trial" and request.recorded and compared_with:
        # A single run is compared with recorded values, which must be this host's too.
        values = _summary_here(request, compared_with, site).values
        return request.model_copy(update={"recorded": {workload: [value] for workload, value in values.items()}})
    return request


def _summary_here(request: JudgeRequest, commit: str, site: JudgeSite) -> Summary:
    file = _summary_file(site, commit)
    if not file.exists():
        against_baseline = {"reference": request.evaluator.baseline, "candidate": commit, "recorded": {}}
        verdict = Judge(site).judge(request.model_copy(update=against_baseline)).verdict
        assert verdict
        if not verdict.summary:
            raise HostFault(f"The best does not run on this worker: {verdict.detail}.")
        file.write_text(verdict.summary.model_dump_json())
    return Summary.model_validate_json(file.read_bytes())


def _summary_file(site: JudgeSite, commit: str) -> Path:
    return site.folder / f"summary-{Repository.open(site.repository).tree(commit)}.json"
