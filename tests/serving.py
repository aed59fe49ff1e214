"""Drives deployments as any client of Prefect's REST API would."""

import contextlib
import os
import signal
import time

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
            found = self.call("GET", f"/flow_runs/{run}")
            return found["state_type"] in FINAL and found

        return wait_until(final, timeout=400)

    def completed(self, run):
        found = self.ended(run)
        assert found["state_type"] == "COMPLETED", (found["state"]["message"], self.log(run))
        return found

    def log(self, run):
        found = self.call("POST", "/logs/filter", {"logs": {"flow_run_id": {"any_": [run]}}})
        return "\n".join(each["message"] for each in found)

    def artifacts(self, run):
        found = self.call("POST", "/artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [run]}}})
        return {each["type"]: each for each in found}


def _hear_ctrl_c():
    """A shell's background job would ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextlib.contextmanager
def serving(project, *arguments, **options):
    """`referee serve`, once it says that it is."""
    log = project.root.with_name("serve.log")
    with log.open("w") as file:
        process = project.spawn("serve", *arguments, stdout=file, stderr=file, preexec_fn=_hear_ctrl_c, **options)
    try:
        wait_until(lambda: "Serving" in log.read_text() or process.poll() is not None, timeout=300)
        assert process.poll() is None, log.read_text()
        yield process
        process.terminate()
        assert process.wait(90) == 0
        assert "Traceback" not in log.read_text()
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def without_prefect():
    """The environment of a user who has set nothing for Prefect."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("PREFECT_", "DO_NOT_TRACK"))}
