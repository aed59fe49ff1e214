"""Which Prefect server a command uses, and how it gets there."""

import asyncio
import itertools
import os
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from forked import Forked
from projects import COST
from referee.configs.errors import SetupError
from referee.core.system.environment import user_environment
from referee.deployments import server
from referee.deployments.server_main import RetryWhenBusy
from serving import without_prefect

THEIRS, OTHER = "https://prefect.invalid/api", "https://other.invalid/api"
PROFILES = """
active = "%s"
profiles.local = {PREFECT_API_URL = "%s"}
profiles.team = {PREFECT_API_URL = "%s", PREFECT_API_KEY = "the-key"}
"""


@pytest.fixture
def environment(monkeypatch, tmp_path):
    """That of a user with no settings for Prefect or a proxy. What Referee sets in it ends with the test."""
    bare = {name: value for name, value in os.environ.items() if "PREFECT_" not in name and "PROXY" not in name.upper()}
    monkeypatch.setattr(os, "environ", bare | {"HOME": str(tmp_path), "REFEREE_OWN_VARIABLES": ""})
    return os.environ


def log_in(home, active="team", url=THEIRS):
    (home / ".prefect").mkdir()
    (home / ".prefect/profiles.toml").write_text(PROFILES % (active, OTHER, url))


@pytest.mark.parametrize(
    ("active", "given", "url", "is_used"),
    [
        ("team", {}, THEIRS, True),
        ("team", {"PREFECT_API_URL": f"{THEIRS}/"}, f"{THEIRS}/", True),
        ("team", {"PREFECT_API_URL": OTHER}, OTHER, False),
        ("team", {"PREFECT_PROFILE": "ephemeral"}, None, False),
        ("local", {}, None, False),
        ("local", {"PREFECT_PROFILE": "local"}, OTHER, True),
    ],
)
def test_a_profile_counts_when_named_or_logged_in(environment, tmp_path, active, given, url, is_used):
    log_in(tmp_path, active)
    environment |= given
    before = user_environment()
    with server.settings():
        assert (environment.get("PREFECT_API_URL"), "PREFECT_PROFILES_PATH" in environment) == (url, is_used)
        assert user_environment() == before


def test_a_profiles_key_reaches_its_server_and_a_refusal_says_what_to_set(repo, tmp_path):
    keys = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            keys.append(self.headers["Authorization"])
            self.send_error(401)

        do_POST = do_GET

    repo.commit(COST)
    repo.configure(proposer={"command": "true"})
    with HTTPServer(("127.0.0.1", 0), Refusing) as theirs:
        threading.Thread(target=theirs.serve_forever, args=[0.01], daemon=True).start()
        log_in(tmp_path, url=f"http://127.0.0.1:{theirs.server_port}/api")
        child = repo.spawn("run", env=without_prefect() | {"HOME": str(tmp_path), "PREFECT_PROFILES_PATH": ""})
        said = child.communicate()[1]
        theirs.shutdown()
    assert (child.returncode, set(keys)) == (2, {"Bearer the-key"})
    assert "PREFECT_API_KEY" in said and "PREFECT_PROFILE" in said and "the-key" not in said


def test_referees_server_gets_none_of_the_users_database(environment, tmp_path, monkeypatch):
    script = "import os; exit(str([item for item in os.environ.items() if 'PREFECT' in item[0]]))"
    monkeypatch.setattr(server, "_SERVER", [sys.executable, "-c", script])
    named = ("HOME", "PROFILES_PATH", "API_DATABASE_CONNECTION_URL", "SERVER_DATABASE_HOST")
    environment |= {f"PREFECT_{name}": str(tmp_path / "theirs") for name in named}
    monkeypatch.setattr(server, "tail", lambda *streams, limit: b"".join(streams).decode())
    with pytest.raises(SetupError, match="it exited with status 1") as raised, server.connected():
        pass
    assert f"('PREFECT_HOME', '{os.environ['REFEREE_HOME']}/prefect')" in str(raised.value)
    assert "theirs" not in str(raised.value)


@pytest.mark.parametrize(
    ("cpu_per_look", "cause"), [(0, "it did next to no work for"), (5, "it was still starting after")]
)
def test_a_slow_start_is_waited_for_while_it_works_and_its_failure_names_the_cause(
    environment, monkeypatch, cpu_per_look, cause
):
    looks = itertools.count()
    monkeypatch.setattr(server, "_SERVER", ["bash", "-c", "sleep 600"])
    monkeypatch.setattr(server, "_cpu_seconds_of_children", lambda: cpu_per_look * next(looks))
    monkeypatch.setattr(server, "STARTUP_STALL", 0.1)
    monkeypatch.setattr(server, "STARTUP_LIMIT", 0.5)
    with pytest.raises(SetupError, match=f"{cause} .* The host's load is"), server.connected():
        pass


@pytest.mark.parametrize(("patience", "status", "tries"), [(60, 201, 3), (0, 503, 1)])
def test_the_server_repeats_a_request_that_found_the_database_busy(patience, status, tries):
    bodies = []

    async def app(scope, receive, send):
        bodies.append((await receive())["body"])
        await send({"type": "http.response.start", "status": 503 if len(bodies) < 3 else 201})
        await send({"type": "http.response.body", "body": b"answer %d" % len(bodies)})
        if len(bodies) < 3:
            raise OSError("database is locked")

    async def submit():
        transport = httpx.ASGITransport(RetryWhenBusy(app, patience, delay=0), raise_app_exceptions=False)
        async with httpx.AsyncClient(transport=transport) as client:
            return await client.post("http://127.0.0.1/api/flow_runs/", content=b"a run")

    response = asyncio.run(submit())
    assert (response.status_code, response.text, bodies) == (status, f"answer {tries}", [b"a run"] * tries)


@pytest.mark.slow
def test_a_local_server_is_not_called_through_a_proxy(project, prefect_api, tmp_path):
    project.commit(COST)
    project.configure(
        proposer={"command": f"echo $no_proxy > {tmp_path}/seen; echo 50 > cost.txt"}, budget={"trials": 1}
    )
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = {"http_proxy": f"http://127.0.0.1:{closed.getsockname()[1]}", "no_proxy": ".corp", "NO_PROXY": ".corp"}
        result = Forked(project, "run", env=proxy | {"REFEREE_OWN_VARIABLES": ""}).wait()
    assert result.status == 0, result.err
    assert (tmp_path / "seen").read_text() == ".corp\n"
