"""Drives deployments as any client of Prefect's REST API would."""

import contextlib
import os
import signal
import socket
import threading
import time
from urllib.parse import urlsplit

import httpx

from projects import wait_until

FINAL = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")


class Api:
    def __init__(self, url, auth=None):
        self.http = httpx.Client(base_url=url, auth=auth, trust_env=False, timeout=120)

    def call(self, method, path, body=None):
        def answer():
            response = self.http.request(method, path, json=body)
            return response.status_code != 503 and response  # SQLite was busy

        return wait_until(answer).raise_for_status().json()

    def deployment(self, name):
        return self.call("GET", f"/deployments/name/{name}")

    def trigger(self, name, body=None, **parameters):
        path = f"/deployments/{self.deployment(name)['id']}/create_flow_run"
        return self.call("POST", path, {"parameters": parameters, **(body or {})})["id"]

    def ended(self, run):
        def final():
            time.sleep(0.5)
            flow_run = self.call("GET", f"/flow_runs/{run}")
            return flow_run["state_type"] in FINAL and flow_run

        return wait_until(final, timeout=400)

    def completed(self, run):
        flow_run = self.ended(run)
        assert flow_run["state_type"] == "COMPLETED", (flow_run["state"]["message"], self.log(run))
        return flow_run

    def log(self, run):
        entries = self.call("POST", "/logs/filter", {"logs": {"flow_run_id": {"any_": [run]}}})
        return "\n".join(entry["message"] for entry in entries)

    def artifacts(self, run):
        artifacts = self.call("POST", "/artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [run]}}})
        return {
            artifact["type"]: artifact for artifact in artifacts if not (artifact["key"] or "").startswith("all-series")
        }


def _hear_ctrl_c():
    """A shell's background job would ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextlib.contextmanager
def serving(project, *arguments, status=0, **options):
    """`referee serve`, once it says that it is."""
    log = project.root.with_name("serve.log")
    with log.open("w") as file:
        process = project.spawn("serve", *arguments, stdout=file, stderr=file, preexec_fn=_hear_ctrl_c, **options)
    try:
        wait_until(lambda: "Serving" in log.read_text() or process.poll() is not None, timeout=300)
        assert process.poll() is None, log.read_text()
        yield process
        process.terminate()
        assert process.wait(90) == status
        assert "Traceback" not in log.read_text()
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def without_prefect():
    """The environment of a user who has set nothing for Prefect."""
    bare = {name: value for name, value in os.environ.items() if not name.startswith(("PREFECT_", "DO_NOT_TRACK"))}
    return bare | {"PREFECT_PROFILES_PATH": os.devnull}  # the developer's may hold a login


def held_at(trial, folder):
    """A proposer that gains every time, and in one trial waits for the test."""
    wait = f"touch {folder}/waiting; until test -e {folder}/go; do sleep 0.05; done"
    return {"command": f"echo $((100 - REFEREE_TRIAL)) > cost.txt; if test $REFEREE_TRIAL = {trial}; then {wait}; fi"}


class Relay:
    """Stands between Referee and the tests' server, until it is cut."""

    def __init__(self, api_url):
        self.target, self.sockets = urlsplit(api_url), [socket.create_server(("127.0.0.1", 0))]
        self.url = f"http://127.0.0.1:{self.sockets[0].getsockname()[1]}/api"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                pair = self.sockets[0].accept()[0], socket.create_connection((self.target.hostname, self.target.port))
                self.sockets += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def cut(self):
        for connection in self.sockets:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()
