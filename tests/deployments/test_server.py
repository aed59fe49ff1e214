"""Which Prefect server a command uses, and how it gets there."""

import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from forked import Forked
from projects import COST
from referee.configs.errors import SetupError
from referee.core.system.environment import user_environment
from referee.deployments import server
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
    monkeypatch.setattr(
        server, "_SERVER", "import os; exit(str([each for each in os.environ.items() if 'PREFECT' in each[0]]))"
    )
    named = ("HOME", "PROFILES_PATH", "API_DATABASE_CONNECTION_URL", "SERVER_DATABASE_HOST")
    environment |= {f"PREFECT_{name}": str(tmp_path / "theirs") for name in named}
    monkeypatch.setattr(server, "tail", lambda *streams, limit: b"".join(streams).decode())
    with pytest.raises(SetupError, match="did not start") as raised, server.connected():
        pass
    assert f"('PREFECT_HOME', '{os.environ['REFEREE_HOME']}/prefect')" in str(raised.value)
    assert "theirs" not in str(raised.value)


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
