"""One Prefect server for all tests, and a home and a host lock of its own for each."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from projects import Project
from referee.core.system.environment import set_own_variables
from referee.core.workspace.service import free_port
from referee.deployments import empty_database, server

API = "REFEREE_TEST_API_URL"  # set it to use a server that is already running
_cleanup = contextlib.ExitStack()


def _start_server():
    folder = _cleanup.enter_context(tempfile.TemporaryDirectory(prefix="referee-prefect-"))
    empty_database.create_unless_present(Path(folder))
    port = free_port()
    command = [sys.executable, "-m", "prefect", "server", "start", "--port", str(port), "--no-ui"]
    env = os.environ | server.NO_TELEMETRY | {"PREFECT_HOME": folder, "PREFECT_SERVER_DATABASE_TIMEOUT": "60"}
    process = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _cleanup.callback(process.wait)
    _cleanup.callback(process.kill)
    os.environ[API] = f"http://127.0.0.1:{port}/api"


def _stop_ignoring_signals():
    """Under `nohup`, or as a background job, they would be ignored by every process that a test starts.

    A handler is not inherited, so this keeps pytest itself deaf to a hang-up.
    """
    for number, handler in ((signal.SIGHUP, lambda *_: None), (signal.SIGINT, signal.default_int_handler)):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, handler)


def pytest_configure(config):
    _stop_ignoring_signals()
    gc.set_threshold(50_000)  # as the command does
    home = _cleanup.enter_context(tempfile.TemporaryDirectory(prefix="referee-prefect-"))
    server.set_unless_given(server.NO_TELEMETRY | server.QUIET)  # before any test module imports Prefect
    set_own_variables(
        {"PREFECT_HOME": home, "PREFECT_PROFILES_PATH": f"{home}/profiles.toml"}
    )  # never the developer's login
    if getattr(config.option, "numprocesses", None) and API not in os.environ:
        _start_server()  # before the workers, which inherit its address


def pytest_unconfigure():
    _cleanup.close()


@pytest.fixture(scope="session")
def prefect_api():
    if API not in os.environ:
        _start_server()
    give_up = time.monotonic() + 180
    while not server.is_healthy(os.environ[API]):
        assert time.monotonic() < give_up, "the Prefect server did not start"
        time.sleep(0.2)
    server.set_unless_given({"PREFECT_API_URL": os.environ[API]})
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with temporary_settings({PREFECT_API_URL: os.environ[API]}):  # an earlier test may have imported Prefect
        yield os.environ[API]
    server.flush()


@pytest.fixture(autouse=True)
def _own_state(tmp_path_factory, monkeypatch):
    state = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("REFEREE_HOME", str(state / "home"))
    monkeypatch.setenv("REFEREE_LOCK", str(state / "host.lock"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTEST_XDIST_WORKER"):  # the second turns pytest-benchmark off
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def repo(tmp_path):
    """An empty repository, for commands that need no Prefect."""
    return Project(tmp_path / "project")


@pytest.fixture
def project(prefect_api, repo):
    """An empty repository, with the shared Prefect server configured."""
    return repo
