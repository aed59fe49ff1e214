"""The connection to Prefect's server. Calls that only inform it are brief, and a series survives its loss."""

import os
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.context import SettingsContext, SyncClientContext, get_settings_context
from prefect.events.worker import EventsWorker
from prefect.exceptions import ObjectNotFound, PrefectException
from prefect.settings import get_current_settings

from referee.configs.errors import SetupError
from referee.core.model.text import one_line
from referee.core.system.remote import without_credentials

RETRY_DELAY = 0.1
PATIENCE = 60.0
NO_RESULTS = Path(os.devnull)
"""The result storage of flows, which store none. Without one, Prefect would load the server's default, such as S3."""
_BUSY = (429, 503)
_FAULTS = (httpx.HTTPError, ObjectNotFound)


class BriefCalls:
    """Calls that get one try and a few seconds. A failure is dropped."""

    def __init__(self, timeout: float = 5.0) -> None:
        self.failure: Exception | None = None
        self._timeout = timeout
        self._settings = get_current_settings()  # Another thread would not find them.
        self._client: SyncPrefectClient | None = None

    @contextmanager
    def client(self) -> Iterator[SyncPrefectClient]:
        once = self._settings.model_copy(update={"client": self._settings.client.model_copy(update={"max_retries": 0})})
        with SettingsContext(profile=get_settings_context().profile, settings=once):
            self._client = self._client or get_client(httpx_settings={"timeout": self._timeout}, sync_client=True)
            try:
                yield self._client
                self.failure = None
            except (*_FAULTS, PrefectException, httpx.InvalidURL, ValueError) as error:
                self.failure = error


def problem(timeout: float = 20.0) -> str | None:
    """Says why the server cannot be used, if it cannot."""
    brief = BriefCalls(timeout)
    try:
        with brief.client() as client:
            client.read_flows(limit=1)
    except (httpx.InvalidURL, ValueError) as error:
        brief.failure = error
    busy = isinstance(brief.failure, httpx.HTTPStatusError) and brief.failure.response.status_code in _BUSY
    return str(as_setup_error(brief.failure)) if brief.failure and not busy else None


def as_setup_error(error: BaseException) -> SetupError:
    address = without_credentials(str(get_current_settings().api.url))
    status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
    if status in (401, 403):
        return SetupError(
            f"The Prefect server at {address} refused access. Set PREFECT_API_AUTH_STRING to its password or "
            "PREFECT_API_KEY to your key, or name the profile that holds your login in PREFECT_PROFILE."
        )
    cause = f"HTTP status {status}" if status else without_credentials(one_line(str(error), 100)) or "no answer"
    return SetupError(
        f"Cannot reach the Prefect server at {address} ({cause}). "
        "Start it, correct PREFECT_API_URL (it ends in /api), or unset that to run without one."
    )


def is_reachable() -> bool:
    """If the server is gone, this also stops Prefect's client from retrying, which would delay the end by minutes."""
    if problem(timeout=5) is None:
        return True
    get_current_settings().client.max_retries = 0
    return False


def drop_backlog() -> None:
    """At exit Prefect would try each unsent event for 7 seconds, and it has no public way to give them up."""
    for worker in list(getattr(EventsWorker, "_instances", {}).values()):
        with suppress(AttributeError), worker._queue.mutex:
            end_marks = [item for item in worker._queue.queue if item is None]
            worker._queue.queue.clear()
            worker._queue.queue.extend(end_marks)


def is_loss(error: BaseException) -> bool:
    """Whether the error means that the server was lost."""
    return isinstance(error, _FAULTS) or (isinstance(error, RuntimeError) and isinstance(error.__cause__, _FAULTS))


def underlying_setup_error(error: BaseException) -> BaseException | None:
    """Returns the flow's own error, if Prefect was trying to report one when it found the server gone."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, SetupError):
        cause = cause.__context__
    return cause


@dataclass
class _BusyRetry(httpx.Auth):
    """Repeats a request to a busy server for `patience` seconds. Only as `auth` can httpx be given such a loop.

    On SQLite the server often refuses a run while it stores earlier tasks. Prefect's client would then wait 2, 4, 8,
    16 and 32 seconds, and no setting shortens those waits.
    """

    patience: float

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if request.url.userinfo:  # httpx does this only where there is no `auth`
            request = next(httpx.BasicAuth(request.url.username, request.url.password).auth_flow(request))
        give_up = time.monotonic() + self.patience
        while True:
            response = yield request
            if response.status_code not in _BUSY or "Retry-After" in response.headers:
                return
            if time.monotonic() > give_up:
                response.raise_for_status()
            time.sleep(RETRY_DELAY)


@contextmanager
def starting(patience: float) -> Iterator[Any]:
    """Lets a flow wait this long for a busy server to start it. Yields the hook to give it as `on_running`."""
    retry = _BusyRetry(patience)

    def started(*_: object, **__: object) -> None:
        retry.patience = PATIENCE

    with SyncClientContext(httpx_settings={"auth": retry}):
        yield started


def try_subflow(flow: Flow[..., Any], *arguments: object, patience: float) -> None:
    """Runs the subflow, unless the server is lost or stays busy. That wait comes out of the series' budget."""
    try:
        with starting(patience) as started:
            flow.with_options(on_running=[started])(*arguments)
    except Exception as error:
        if not is_loss(error):
            raise
