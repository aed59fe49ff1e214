"""Each preset drives its real tool, from the PATH, against a scripted model server. It needs a namespace:

    unshare --map-root-user --net sh -c 'ip link set lo up && pytest tests/live/test_real_agents.py'

With REFEREE_RECORD=1 it rewrites tests/fixtures/agents/, which the ordinary tests replay.
"""

import json
import os
import re
import shutil
import socket
from pathlib import Path

import pytest

from projects import COST, reasons, survivors
from proposing import KEY, stored
from referee.core.proposers import command
from scripted_models import Refusal, Reply, call, serving

FIXTURES = Path(__file__).parents[1] / "fixtures/agents"
HYPOTHESIS = "Halve the cost"
EDIT = "echo 50 > cost.txt && bash bench.sh"
SAY = Reply(f"I have changed it.\n\nHypothesis: {HYPOTHESIS}")
BLOCK = Reply(f"{SAY.text}\n\ncost.txt\n```\n<<<<<<< SEARCH\n100\n=======\n50\n>>>>>>> REPLACE\n```\n")
REFUSED = Refusal(401, f"Incorrect API key provided: {KEY}", code="authentication_error")
AGENTS = {  # the key's variable, the end of the URL, arguments, and a script that ends in a kept trial
    "claude": ("ANTHROPIC_API_KEY", "", [], [call("Bash", command=EDIT), SAY]),
    "codex": ("CODEX_API_KEY", "/v1", [], [call("exec_command", cmd=EDIT), SAY]),
    "gemini": ("GEMINI_API_KEY", "", ["--model", "gemini-2.5-flash"], [call("run_shell_command", command=EDIT), SAY]),
    "aider": ("OPENAI_API_KEY", "/v1", ["--model", "gpt-4o"], [BLOCK]),
}


@pytest.fixture(scope="session", autouse=True)
def _only_loopback():
    reachable = [name for _, name in socket.if_nameindex() if name != "lo"]
    assert not reachable, "run this in a network namespace that has only loopback; see the top of this file"


@pytest.fixture
def run(project, tmp_path, monkeypatch):
    kept = ("PATH", "LANG", "REFEREE_", "PREFECT_", "GIT_CONFIG_GLOBAL", "PYTEST_")
    for name in [name for name in os.environ if not name.startswith(kept)]:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    outcomes, real = [], command.run
    monkeypatch.setattr(command, "run", lambda *args: outcomes.append(real(*args)) or outcomes[-1])

    def series(agent, script, *, record=None, extra=(), **config):
        assert shutil.which(agent), f"{agent} is not on the PATH"
        variable, ending, args, _ = AGENTS[agent]
        monkeypatch.setenv(variable, KEY)
        project.commit(COST)
        with serving(*script) as server:
            proposer = {"agent": agent, "base_url": server.url + ending, "args": [*args, *extra], "timeout": "3m"}
            defaults = {"goal": "Edit cost.txt; $(touch pwned) is text", "budget": {"trials": 1}}
            project.configure(**defaults | config, proposer=proposer, checks=["test -s cost.txt"])
            result = project.referee("run", "--json")
        if record and os.environ.get("REFEREE_RECORD"):
            _record(FIXTURES / f"{agent}-{record}.json", outcomes[0])
        assert KEY not in result.out + result.err + stored(project)
        assert not survivors()
        return result, server

    return series


def _record(file, outcome):
    def lines(stream):
        text = re.sub(r"(file://)?/(tmp|home|root|work|usr|opt|var)/[^\s\"':)\\]*", "/PATH", stream.decode())
        return [line for line in text.splitlines() if '"subtype":"init"' not in line]

    file.parent.mkdir(exist_ok=True)
    recorded = {"status": outcome.exit_code, "stdout": lines(outcome.stdout), "stderr": lines(outcome.stderr)}
    file.write_text(json.dumps(recorded, indent=1) + "\n")


@pytest.mark.parametrize("sandbox", [False, True], ids=["plain", "sandbox"])
@pytest.mark.parametrize("agent", AGENTS)
def test_a_trial_is_kept(run, project, agent, sandbox):
    script = AGENTS[agent][3]
    result, server = run(agent, script, record=None if sandbox else "kept", sandbox=sandbox)
    series = result.json
    assert (reasons(series), series["status"]) == (["gain"], "improved"), result.err
    trial = series["trials"][0]
    assert trial["hypothesis"] == HYPOTHESIS
    assert project.git("diff", "--name-only", "main", series["branch"]) == "cost.txt"
    assert (trial["usage"]["input_tokens"], trial["usage"]["output_tokens"]) == (1000 * len(script), 100 * len(script))
    assert bool(trial["usage"]["cost"]) == (agent in ("claude", "aider"))
    assert "$(touch pwned) is text" in json.dumps(server.requests[0])
    if agent != "aider":
        assert "METRIC cost=50" in json.dumps(server.requests[-1]), "it could not run the benchmark"


@pytest.mark.parametrize("agent", AGENTS)
def test_a_bad_key_ends_the_series(run, project, agent):
    refused = Refusal(400, "API key not valid. Please pass a valid API key.") if agent == "gemini" else REFUSED
    result, server = run(agent, [refused], record="bad-key", budget={"trials": 5})
    assert result.status == 2
    assert f"{agent} could not sign in" in result.err
    assert reasons(project.referee("show", "--json").json) == ["proposer_failed"]
    assert len(server.requests) <= 6


@pytest.mark.parametrize("agent", AGENTS)
def test_an_unknown_argument_ends_the_series(run, agent):
    result, server = run(agent, [SAY], record="bad-argument", extra=["--frobnicate"], budget={"trials": 5})
    assert (result.status, server.requests) == (2, [])
    assert f"{agent} refused its arguments" in result.err


@pytest.mark.parametrize("agent", AGENTS)
def test_a_rejected_request_is_a_failed_trial(run, agent):
    result, _ = run(agent, [Refusal(400, "That request is no good", code="invalid_request_error")], record="rejected")
    assert (result.status, reasons(result.json)) == (0, ["proposer_failed"])
    assert "That request is no good" in result.json["trials"][0]["detail"]


def test_claude_stops_at_the_cost_left(run):
    result, server = run("claude", [call("Bash", command=EDIT)], record="capped", budget={"cost": 0.02})
    assert result.json["stop_reason"] == "cost"
    assert result.json["trials"][0]["usage"]["cost"] >= 0.02
    assert len(server.requests) < 10
