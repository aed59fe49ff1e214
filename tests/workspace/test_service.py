"""A server for each run: waited for, blamed for its failures, and always ended."""

import shutil
import signal

import pytest

import offline
from projects import reasons, survivors, wait_until

project = offline.project

# It answers each connection with its cost. -S and a bare socket keep it quick to start.
SERVER = """import os, signal, socket, sys, time
COST = 100
server = socket.create_server(("127.0.0.1", int(os.environ["REFEREE_PORT"])))
while True:
    with server.accept()[0] as client:
        client.send(b"METRIC cost=%d\\n" % COST)
"""
START = "python -S app.py"
ASK = {"command": "cat < /dev/tcp/127.0.0.1/$REFEREE_PORT", "better": "lower"}


def app(before="", cost=50):
    return {"app.py": SERVER.replace("COST = 100\n", f"COST = {cost}\n{before}\n")}


@pytest.fixture(autouse=True)
def _nothing_is_left():
    yield
    assert not survivors()


def test_each_checkout_serves_its_own_code_and_answers_for_its_failures(project):
    project.commit({"app.py": SERVER})
    project.patch("Die at once", app("sys.exit('no database')"))
    dying = "        open('dying', 'w').close(); os._exit(0)\n"
    project.patch("Die once it is ready", {"app.py": app()["app.py"] + dying})
    project.patch("Never listen", app("time.sleep(600)"))
    project.patch("Cheaper", app())
    metric = ASK | {"command": f"{ASK['command']}; test ! -e dying || sleep 2"}
    project.configure(metric=metric, service=START, budget={"stall": 9, "run_timeout": "4s"})
    series = project.run()
    assert reasons(series) == ["crash", "crash", "timeout", "gain"]
    assert (series["status"], series["result_value"]) == ("improved", 50)


def test_ready_is_waited_for_though_the_port_answers(project):
    warming = "import threading; COST = 999\ndef warm():\n    global COST; COST = 100; open('warm', 'w').close()\n"
    project.commit(app(warming + "threading.Timer(0.2, warm).start()"))
    metric = ASK | {"target": "<= 100", "method": "exact"}
    project.configure(metric=metric, service={"start": START, "ready": "test -e warm"}, proposer={"command": "true"})
    series = project.run()
    assert (series["baseline_value"], series["target_met"]) == (100, True)


def test_a_server_and_its_worker_that_ignore_sigterm_are_ended(project):
    project.commit(app("signal.signal(signal.SIGTERM, signal.SIG_IGN)\nif not os.fork(): os.setsid(); time.sleep(600)"))
    project.configure(metric=ASK | {"target": "<= 100", "method": "exact"}, service=START, proposer={"command": "true"})
    assert project.run()["baseline_value"] == 50


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"service": "echo no database >&2; exit 3"}, ["exited with status 3", "no database"]),
        ({"service": f"{START} &", "metric": ASK | {"command": f"{ASK['command']}; sleep 0.5"}}, ["foreground"]),
        ({"service": "sleep 600", "budget": {"run_timeout": "0.5s"}}, ["not ready on $REFEREE_PORT after 0.5s"]),
        ({"service": {"start": START, "ready": "false"}, "budget": {"run_timeout": "0.5s"}}, ["not ready"]),
        (
            {"service": START, "metric": {"command": ASK["command"], "name": "wall_time", "method": "shared"}},
            ["shared"],
        ),
    ],
)
def test_a_baseline_whose_service_cannot_work_is_refused(project, config, words):
    project.commit({"app.py": SERVER})
    project.configure(**{"metric": ASK, "proposer": {"command": "true"}} | config)
    result = project.referee("run")
    assert result.status == 2
    assert all(word in result.err for word in words), result.err


def test_an_interrupt_ends_the_server(repo, tmp_path):
    repo.commit({"app.py": SERVER})
    repo.commit(app())
    repo.configure(metric=f"touch {tmp_path}/running; sleep 600", service=START)
    process = repo.spawn("compare", "HEAD~1", "HEAD")
    try:
        wait_until((tmp_path / "running").exists)
        assert any("app.py" in command for command in survivors())
    finally:
        process.send_signal(signal.SIGTERM)
        process.communicate()
    assert process.returncode == 143


HTTP = """import sys, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        time.sleep(0.2)
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass

ThreadingHTTPServer.request_queue_size = 64
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@pytest.mark.skipif(not shutil.which("wrk"), reason="needs wrk")
@pytest.mark.slow
def test_wrk_gains_count_and_http_errors_do_not(project):
    project.commit({"app.py": HTTP})
    quick = HTTP.replace("0.2", "0.02")
    project.patch("Fail fast", {"app.py": quick.replace("200", "503")})
    project.patch("Wait less", {"app.py": quick})
    wrk = "wrk --latency -d1s -t1 -c2 http://127.0.0.1:$REFEREE_PORT/"
    metric = {"command": wrk, "target": "p50 < 150ms", "confidence": "90%", "warmup": 0}
    project.configure(metric=metric, service="python app.py $REFEREE_PORT")
    series = project.run()
    assert (reasons(series), series["trials"][1]["method"]) == (["implausible", "gain"], "solo")
    assert (series["status"], series["target_met"]) == ("improved", True)
