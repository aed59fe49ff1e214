"""The Prefect server that a flow runs on: the configured one, that of `referee serve`, or one for this command."""

import os
import re
import shlex
import socket
import sys
import time
import tomllib
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path

import filelock
import psutil

from referee.configs.errors import SetupError
from referee.configs.units import format_duration
from referee.core.model.text import tail
from referee.core.system import progress
from referee.core.system.disk import require_space
from referee.core.system.environment import set_own_variables
from referee.core.system.home import home
from referee.core.system.processes import Job, Process, describe_exit
from referee.core.workspace.service import free_port
from referee.deployments import empty_database

STARTUP_STALL = 180.0
"""A server that is starting counts as stuck after this many seconds in which it did next to no work."""
STARTUP_LIMIT = 1800.0
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}
QUIET = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL", "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL"}
_NO_BLOCK_CATALOGUE = {
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    "PREFECT_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
}
"""Only the UI lists the types of block, and registering them takes seconds."""
_USERS_DATABASE = re.compile("PREFECT_(HOME|PROFILE|.*DATABASE_(CONNECTION_URL|DRIVER|HOST|PORT|USER|NAME|PASSWORD))")
_SERVER = [sys.executable, "-P", "-m", "referee.deployments.server_main"]


def set_unless_given(settings: dict[str, str]) -> None:
    set_own_variables({name: value for name, value in settings.items() if not os.environ.get(name)})


def is_healthy(api_url: str) -> bool:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{api_url}/health", timeout=5):
            return True
    except OSError:
        return False


def _folder() -> Path:
    return home() / "prefect"


def _use_profile() -> None:
    """The user's Prefect profile counts if PREFECT_PROFILE names it, or if it is active and holds a login.

    An address alone is often left from a server that has long been stopped. A login goes to no server but its own.
    """
    usual = f"{os.environ.get('PREFECT_HOME') or '~/.prefect'}/profiles.toml"
    file = Path(os.path.expanduser(os.environ.get("PREFECT_PROFILES_PATH") or usual)).absolute()
    named, given = os.environ.get("PREFECT_PROFILE"), os.environ.get("PREFECT_API_URL", "")
    try:
        profiles = tomllib.loads(file.read_text())
        name = named or profiles["active"]
        profile = profiles["profiles"][name]
    except (OSError, ValueError, KeyError):
        return
    url = profile.get("PREFECT_API_URL", given)
    has_login = profile.keys() & {"PREFECT_API_KEY", "PREFECT_API_AUTH_STRING"}
    if named or (has_login and given.rstrip("/") in ("", url.rstrip("/"))):
        if url and not given:
            progress.note(f"Using the server of your Prefect profile {name}. PREFECT_PROFILE=ephemeral uses none.")
            set_own_variables({"PREFECT_API_URL": url})
        set_own_variables({"PREFECT_PROFILES_PATH": str(file)})


@contextmanager
def settings(*, verbose: bool = False) -> Iterator[None]:
    """Import Prefect inside this block only: it reads its settings, and the current folder's .env, on import."""
    _folder().mkdir(parents=True, exist_ok=True)
    _use_profile()
    set_unless_given(NO_TELEMETRY | {"PREFECT_HOME": str(_folder())})
    if not verbose:
        set_unless_given(QUIET)
    if password := os.environ.get("PREFECT_SERVER_API_AUTH_STRING"):
        set_unless_given({"PREFECT_API_AUTH_STRING": password})
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if not {"*", "127.0.0.1"} & set(direct.split(",")):
        set_own_variables({"no_proxy": f"{direct},127.0.0.1".lstrip(",")})
    with chdir(_folder()):
        yield


@contextmanager
def connected(*, verbose: bool = False, ui_port: int | None = None) -> Iterator[str]:
    """Yields the API's address. With `ui_port`, a server that it starts has a UI, and other commands use it too."""
    with settings(verbose=verbose), ExitStack() as stack:
        api_url = os.environ.get("PREFECT_API_URL")
        if not api_url and ui_port:
            api_url = stack.enter_context(_shared(ui_port))
        api_url = api_url or _served() or stack.enter_context(_started(free_port()))

        from prefect.settings import PREFECT_API_URL, temporary_settings

        from referee.tasks import connection

        stack.enter_context(temporary_settings({PREFECT_API_URL: api_url}))
        if problem := connection.problem():
            raise SetupError(problem)
        stack.callback(flush)
        yield api_url


def _serving_lock() -> filelock.BaseFileLock:
    return filelock.FileLock(_folder() / "serving.lock")


def _served() -> str | None:
    """Returns the address of `referee serve`, if it is running. Its lock shows that the port is still its own."""
    try:
        with _serving_lock().acquire(blocking=False):
            return None
    except filelock.Timeout:
        with suppress(FileNotFoundError):
            api_url = (_folder() / "serving").read_text()
            if is_healthy(api_url):
                return api_url
        return None


@contextmanager
def _shared(port: int) -> Iterator[str]:
    """Starts the server of `referee serve`, and leaves its address for other commands."""
    address = _folder() / "serving"
    try:
        held = _serving_lock().acquire(timeout=1)
    except filelock.Timeout:
        raise SetupError(
            "`referee serve` is already running. To serve a second config, give it a REFEREE_HOME and a --port."
        ) from None
    own = {
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(_folder() / "ui"),
        # Leases kept in memory die with the server, and the slot of a night that was running would never be freed.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
    }
    with held:
        address.unlink(missing_ok=True)
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            raise SetupError(
                f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another with --port, "
                "or set PREFECT_API_URL to use a Prefect server that is running."
            ) from None
        progress.note("Starting Prefect's server.")
        with _started(port, own) as api_url:
            address.write_text(api_url)
            yield api_url


@contextmanager
def _started(port: int, lasting: dict[str, str] | None = None) -> Iterator[str]:
    """Starts Prefect's server under a launcher, so that it outlives a Ctrl-C of this process, but not its SIGKILL.

    `lasting` holds the further settings of a server that has a UI and a scheduler.
    """
    progress.step("starting Prefect")
    command = [*_SERVER, str(port), "--with-ui"] if lasting else [*_SERVER, str(port)]
    origin = f"http://127.0.0.1:{port}"
    # The user's own Prefect database, however they name it, is not this server's to migrate or to fill.
    given = {name: value for name, value in os.environ.items() if not _USERS_DATABASE.match(name)}
    # By default Prefect lets any web page that the user has open call its API.
    own = {"PREFECT_SERVER_CORS_ALLOWED_ORIGINS": origin, "PREFECT_HOME": str(_folder())}
    env = own | (lasting or _NO_BLOCK_CATALOGUE) | given
    with ExitStack() as stack:
        with filelock.FileLock(_folder() / "starting.lock"):  # two first starts would both create the database
            empty_database.create_unless_present(_folder())
            server = stack.enter_context(Process(Job(shlex.join(command), _folder(), env, owner="prefect")))
            import prefect.main  # noqa: F401  # takes seconds, which pass while the server starts

            _wait_until_healthy(server, f"{origin}/api")
        yield f"{origin}/api"


def _wait_until_healthy(server: Process, api_url: str) -> None:
    """On a busy host a start can take minutes. It is waited for while it works."""
    began = last_progress = time.monotonic()
    work_done = _cpu_seconds_of_children()
    while not is_healthy(api_url):
        now = time.monotonic()
        if outcome := server.poll(0.05):
            raise _did_not_start(server, f"it {describe_exit(outcome)}")
        if now - last_progress > STARTUP_STALL:
            work_done, before = _cpu_seconds_of_children(), work_done
            if work_done - before < 1:
                raise _did_not_start(server, f"it did next to no work for {format_duration(STARTUP_STALL)}")
            if now - began > STARTUP_LIMIT:
                raise _did_not_start(server, f"it was still starting after {format_duration(STARTUP_LIMIT)}")
            last_progress = now
            progress.note(f"Prefect's server is still starting. The host's load is {os.getloadavg()[0]:.0f}.")


def _cpu_seconds_of_children() -> float:
    seconds = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            times = child.cpu_times()
            seconds += times.user + times.system
    return seconds


def _did_not_start(server: Process, cause: str) -> SetupError:
    outcome = server.stop()
    require_space(_folder())
    load = f"The host's load is {os.getloadavg()[0]:.0f}, on {os.cpu_count()} cores."
    output = tail(outcome.stdout, outcome.stderr, limit=600)
    return SetupError(f"Prefect's server did not start in {_folder()}: {cause}. {load}\n{output}".rstrip())


def flush() -> None:
    """Prefect sends logs and events from background threads, and would otherwise do so at exit, with no server."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=3)
    EventsWorker.drain_all(timeout=3)
