"""The built-in agent, against scripted servers."""

import json
import signal
import time
from importlib.util import find_spec

import pytest

from projects import COST, reasons, wait_until
from proposing import KEY, changed, coordinator_of, forget_keys, propose, stored
from referee.core.proposers import builtin_agent, model_client, model_endpoint
from scripted_models import HANG, Refusal, Reply, call, serving

MODELS = {
    "openai:gpt-4o": "OPENAI_API_KEY",
    "openai-responses:gpt-4o": "OPENAI_API_KEY",
    "anthropic:claude-sonnet-4-6": "ANTHROPIC_API_KEY",
}
EDIT = call("edit_file", path="cost.txt", old="100", new="50")
LOOK = call("list_files")


@pytest.fixture(autouse=True)
def _no_keys_and_short_waits(monkeypatch):
    forget_keys(monkeypatch)
    monkeypatch.setattr(model_client, "FIRST_WAIT", 0.001)


def proposer(server, name="openai:gpt-4o", **more):
    return {"model": name, "base_url": f"{server.url}/v1", **more}


def one_proposal(repo, *script, name="openai:gpt-4o", timeout="5m", **config):
    repo.commit(COST)
    with (
        serving(*script) as server,
        coordinator_of(repo, proposer=proposer(server, name, timeout=timeout), **config) as s,
    ):
        return propose(s), server


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_a_series_gets_through_all_that_goes_wrong(project, tmp_path, monkeypatch, name):
    monkeypatch.setenv(MODELS[name], KEY)
    (outside := tmp_path / "outside.txt").write_text("not for the model")
    project.commit(COST)
    malformed = {"path": 7} if name.startswith("anthropic") else '{"path": "cost.t'
    script = (
        Refusal(429, f"Slow down, {KEY}"),
        Refusal(503),
        Reply("half of a reply", torn=True),
        Reply(tool="write_file", args={"path": "cost.txt", "content": "1"}, at_limit=True),
        Reply(tool="read_file", args=malformed),
        call("read_file", path="cost.txt"),
        call("read_file", path=str(outside)),
        call("write_file", path=str(outside), content="overwritten"),
        call("run_shell", command="ls"),
        EDIT,
        Reply(f"Done.\n**Hypothesis:** Halve it, {KEY}"),
        Reply("DONE"),
    )
    with serving(*script) as server:
        project.configure(proposer=proposer(server, name), checks=[f'test -z "${MODELS[name]}"'])
        result = project.referee("run", "--json", "--verbose")
    series = result.json

    assert (reasons(series), series["status"], series["stop_reason"]) == (["gain"], "improved", "exhausted")
    assert (series["result_value"], series["trials"][0]["hypothesis"]) == (50, f"Halve it, [{MODELS[name]}]")
    dollars_a_reply = 0.0045 if name.startswith("anthropic") else 0.0035
    usage = {"input_tokens": 8000, "output_tokens": 800, "cost": pytest.approx(8 * dollars_a_reply)}
    assert series["trials"][0]["usage"] == usage
    told = json.dumps(server.requests[-2])
    assert all(text in told for text in ("cut off", "Error: ", "no such tool"))
    assert told.count("is outside the repository") == 2
    assert "not for the model" not in told
    assert outside.read_text() == "not for the model"
    assert KEY in json.dumps(server.headers[0])
    assert KEY not in result.out + result.err + stored(project)


@pytest.mark.parametrize("name", ["openai:gpt-4o", pytest.param("anthropic:claude-sonnet-4-6", marks=pytest.mark.slow)])
def test_a_bad_key_ends_the_series_at_once(project, monkeypatch, name):
    monkeypatch.setenv(MODELS[name], KEY)
    project.commit(COST)
    with serving(Refusal(401, f"Incorrect API key provided: {KEY}")) as server:
        project.configure(proposer=proposer(server, name))
        result = project.referee("run")
    assert (result.status, len(server.requests)) == (2, 1)
    assert f"Set {MODELS[name]} to a valid key" in " ".join(result.err.split())
    assert KEY not in result.out + result.err + stored(project)


@pytest.mark.parametrize(
    ("step", "requests", "fatal", "failure"),
    [
        (Refusal(500), model_client.MAX_ATTEMPTS, False, "answered 500"),
        (Refusal(429, retry_after=86_400), 1, False, "answered 429"),
        (Refusal(429, code="insufficient_quota"), 1, True, "no credit left"),
        (Refusal(429, "Request too large for gpt-4o on tokens per min"), 1, False, "Request too large"),
        (Refusal(404), 1, True, "Check proposer.model"),
        (Refusal(400, "the context is too long"), 1, False, "the context is too long"),
        (Reply("I would make it faster."), builtin_agent.MAX_USELESS_REPLIES, False, "useless replies"),
        (Reply(""), builtin_agent.MAX_USELESS_REPLIES, False, "useless replies"),
        (LOOK, builtin_agent.MAX_REQUESTS, False, "40 requests"),
    ],
)
def test_a_model_that_gets_nowhere_is_given_up_on(repo, step, requests, fatal, failure):
    proposed, server = one_proposal(repo, step)
    assert (len(server.requests), proposed.fatal) == (requests, fatal)
    assert failure in proposed.failure
    assert proposed.usage.input_tokens == (1000 * requests if isinstance(step, Reply) else 0)


@pytest.mark.parametrize("limit", ["proposer.timeout", "the trial's deadline"])
def test_a_server_that_hangs_is_left_at_the_time_limit(repo, limit):
    repo.commit(COST)
    timeout = "1s" if limit == "proposer.timeout" else "1h"
    with serving(HANG) as server, coordinator_of(repo, proposer=proposer(server, timeout=timeout)) as coordinator:
        if timeout == "1h":
            limits = coordinator.series.baseline.limits.model_copy(update={"trial_timeout": 3})
            coordinator.series.baseline = coordinator.series.baseline.model_copy(update={"limits": limits})
        began = time.monotonic()
        proposed = propose(coordinator)
    assert time.monotonic() - began < 120
    assert "time limit" in proposed.failure


@pytest.mark.parametrize(("budget", "left"), [({"tokens": 3000}, "tokens"), ({"cost": 0.01}, "cost")])
def test_it_stops_at_what_is_left_and_its_edit_is_judged(repo, budget, left):
    proposed, server = one_proposal(repo, EDIT, LOOK, budget=budget)
    assert (len(server.requests), proposed.failure, changed(repo, proposed)) == (3, None, ["cost.txt"])
    assert f"stopped at the {left} left" in proposed.hypothesis
    assert server.requests[-1]["max_completion_tokens"] == (800 if left == "tokens" else builtin_agent.MAX_REPLY_TOKENS)


def test_what_is_not_known_is_not_zero(repo):
    proposed, _ = one_proposal(repo, EDIT, Reply("DONE"), name="ollama:my-own:7b")
    assert (proposed.usage.input_tokens, proposed.usage.cost) == (2000, None)
    assert changed(repo, proposed) == ["cost.txt"], "DONE after an edit must not lose the edit"

    proposed, server = one_proposal(repo, Reply(tool="list_files", counted=False), budget={"tokens": 10**6})
    assert (proposed.usage.input_tokens, proposed.usage.cost, len(server.requests)) == (None, None, 1)


LOCAL = "http://localhost:9/v1"


@pytest.mark.parametrize(
    ("given", "budget", "message"),
    [
        ({"model": "gpt-4o"}, {}, "is not provider:name"),
        ({"model": "openai:"}, {}, "is not provider:name"),
        ({"model": "acme:big"}, {}, "give openai:NAME and its base_url"),
        ({"model": "Anthropic:claude-sonnet-4-6"}, {}, "Set ANTHROPIC_API_KEY"),
        ({"model": "openai:x", "base_url": "https://models.example.com/v1"}, {}, "Set OPENAI_API_KEY"),
        ({"model": "openai:x", "base_url": "localhost:8080"}, {}, "is not an address"),
        ({"model": "openai:x", "base_url": "http://[::1"}, {}, "is not an address"),
        ({"model": "openai:x", "base_url": "http://me:hunter2@localhost:9"}, {}, "may hold a key"),
        ({"model": "openai:x", "base_url": f"{LOCAL}?key=hunter2"}, {}, "may hold a key"),
        ({"model": "openai:my-own", "base_url": LOCAL}, {"cost": 5}, "Set budget.tokens instead"),
    ],
)
def test_what_cannot_work_is_refused_before_a_series_starts(repo, given, budget, message):
    repo.commit(COST)
    repo.configure(proposer=given, budget=budget)
    result = repo.referee("run")
    assert result.status == 2
    assert message in " ".join(result.err.split())
    assert "hunter2" not in result.out + result.err + stored(repo)


def test_a_missing_extra_is_installed_from_where_referee_came(repo, monkeypatch):
    monkeypatch.setattr(model_endpoint, "find_spec", lambda name: name != "pydantic_ai" and find_spec(name))
    repo.commit(COST)
    repo.configure(proposer={"model": "openai:x", "base_url": LOCAL})
    result = repo.referee("run")
    assert result.status == 2
    assert "[model]" in result.err
    assert "/" in result.err.partition("pip install")[2]


@pytest.mark.slow
def test_ctrl_c_while_the_server_hangs_keeps_the_edit_unjudged(project):
    project.commit(COST)
    with serving(EDIT, HANG) as server:
        project.configure(proposer=proposer(server))
        process = project.spawn("run")
        try:
            wait_until(lambda: len(server.requests) == 2)
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=120)
        finally:
            process.kill()
    assert (process.returncode, "Traceback" in err) == (130, False), err
    (trial,) = project.referee("show", "--json").json["trials"]
    assert (trial["reason"], project.git("show", f"{trial['commit']}:cost.txt")) == ("interrupted", "50")


def test_ollama_is_given_the_cap_that_it_reads_and_its_small_context_is_named(repo):
    _, server = one_proposal(repo, EDIT, Reply("Halve it"), name="ollama:my-own:7b")
    assert server.requests[0]["max_tokens"] == builtin_agent.MAX_REPLY_TOKENS
    assert "OLLAMA_CONTEXT_LENGTH" in stored(repo)
