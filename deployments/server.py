"""The Prefect server that a flow runs on: the configured one, or an embedded one for the length of the command."""

import os
import shlex
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import chdir, contextmanager

import filelock

from referee.configs.errors import SetupError
from referee.core import progress
from referee.core.home import home
from referee.core.processes import Job, Process
from referee.core.text import tail
from referee.core.workspace.service import free_port
from referee.core.workspace.shell import OWN_VARIABLES

STARTUP_TIMEOUT = 180.0
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


def set_unless_given(settings: dict[str, str]) -> None:
    """Notes what it sets, so that users' commands do not inherit it."""
    new = {name: value for name, value in settings.items() if not os.environ.get(name)}
    os.environ.update(new | {OWN_VARIABLES: " ".join([*os.environ.get(OWN_VARIABLES, "").split(), *new])})


def is_healthy(api_url: str) -> bool:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{api_url}/health", timeout=5):
            return True
    except OSError:
        return False


@contextmanager
def connected(*, verbose: bool = False) -> Iterator[None]:
    """Import Prefect inside this block only: it reads its settings, and the current folder's .env, on import."""
    folder = home() / "prefect"
    folder.mkdir(parents=True, exist_ok=True)
    set_unless_given(NO_TELEMETRY | {"PREFECT_HOME": str(folder)})
    if not verbose:
        set_unless_given({"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"})
    with chdir(folder):
        if os.environ.get("PREFECT_API_URL"):
            yield
        else:
            with _embedded():
                yield


@contextmanager
def _embedded() -> Iterator[None]:
    """Prefect's own ephemeral server, but under a launcher: it then outlives a Ctrl-C, and not a SIGKILL."""
    progress.step("starting Prefect")
    port = free_port()
    command = [sys.executable, "-P", "-m", "uvicorn", "--factory", "prefect.server.api.server:create_app"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--log-level", "error", "--lifespan", "on"]
    env = {**os.environ, "PREFECT_UI_ENABLED": "0", "PREFECT__SERVER_EPHEMERAL": "1", "PREFECT__SERVER_FINAL": "1"}
    api_url = f"http://127.0.0.1:{port}/api"
    set_unless_given({"PREFECT_API_URL": api_url, "no_proxy": "127.0.0.1"})
    # Two first starts at once would both try to create the database.
    starting = filelock.FileLock(home() / "prefect/starting.lock")
    starting.acquire()
    with Process(Job(shlex.join(command), home() / "prefect", env, owner="prefect")) as server:
        import prefect.main  # noqa: F401  # takes seconds, which pass while the server starts

        give_up = time.monotonic() + STARTUP_TIMEOUT
        while not is_healthy(api_url):
            if server.poll(0.05) or time.monotonic() > give_up:
                outcome = server.stop()
                raise SetupError(f"Prefect's embedded server did not start.\n{tail(outcome.stdout, outcome.stderr)}")
        starting.release()
        try:
            yield
        finally:
            flush()


def flush() -> None:
    """Prefect sends logs and events from background threads, and would otherwise do so at exit, with no server."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=3)
    EventsWorker.drain_all(timeout=3)
