"""What proposers spend, the budgets for it, and their keys."""

import json
import shlex

import pytest

import offline
from projects import COST, reasons
from proposing import KEY, changed, coordinator_of, forget_keys, notes, propose, stored
from referee.core.model.values import Usage
from referee.core.proposers import runner
from referee.core.search.loop import search
from referee.core.system import secrets

project = offline.project

USAGE = {"input_tokens": 900, "output_tokens": 100, "cost": 0.1}


@pytest.fixture(autouse=True)
def _one_key(monkeypatch):
    forget_keys(monkeypatch)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def reporting(text, then="echo $REFEREE_COST_LEFT$REFEREE_TOKENS_LEFT"):
    return {"command": f'printf %s {shlex.quote(text)} > "$REFEREE_USAGE"; {then}'}


@pytest.mark.parametrize(
    ("budget", "left"), [({"cost": 0.2}, ["0.200000", "0.100000"]), ({"tokens": 1500}, ["1500", "500"])]
)
def test_the_search_stops_when_the_budget_is_spent_on_failures_too(repo, budget, left):
    repo.commit(COST)
    fails_first = "echo $REFEREE_COST_LEFT$REFEREE_TOKENS_LEFT; test $REFEREE_TRIAL != 1"
    proposer = reporting(f"\ufeff{json.dumps(USAGE)}\r\n", fails_first)
    with coordinator_of(repo, proposer=proposer, budget=budget) as coordinator:
        search(coordinator, runner.propose, judge=None)
    assert coordinator.series.stopped.reason == "cost"
    assert coordinator.series.trials[0].reason == "proposer_failed"
    assert [(trial.hypothesis, trial.usage) for trial in coordinator.series.trials] == [
        (x, Usage(**USAGE)) for x in left
    ]


def test_an_unknown_cost_stops_a_series_that_has_a_budget_for_it(project):
    project.commit(COST)
    tokens_alone = reporting('{"input_tokens": 5, "output_tokens": 5}', "echo 50 > cost.txt")
    project.configure(proposer=tokens_alone, budget={"cost": 5})
    with notes() as heard:
        series = project.run()
    assert (reasons(series), series["stop_reason"], series["status"]) == (["gain"], "cost", "improved")
    assert series["trials"][0]["usage"]["cost"] is None
    assert any("is unknown, so budget.cost cannot be enforced" in note for note in heard)


def test_usage_that_makes_no_sense_is_unknown(repo, tmp_path):
    repo.commit(COST)
    file = tmp_path / "usage"
    with coordinator_of(repo, proposer={"command": f"cp {file} $REFEREE_USAGE"}, budget={"stall": 99}) as coordinator:
        for text in ("cheap", "[1]", "{}", '{"cost": -1}', '{"cost": NaN}', '{"cost": true}', '{"cost": "1"}'):
            file.write_text(text)
            with notes() as heard:
                assert propose(coordinator).usage is None
            assert "usage is unknown" in heard[0]
        assert (coordinator.budget.spent.unknown_cost, bool(coordinator.ask())) == (7, True)


def test_the_last_answer_counts_though_it_is_no_trial(repo):
    repo.commit(COST)
    with coordinator_of(repo, proposer=reporting(json.dumps(USAGE), "echo Hypothesis: DONE")) as coordinator:
        search(coordinator, runner.propose, judge=None)
        assert coordinator.series.trials == []
        assert (coordinator.budget.spent.cost, coordinator.budget.spent.tokens) == (0.1, 1000)


@pytest.mark.parametrize(
    "leak",
    [
        'echo "50 # $OPENAI_API_KEY" > cost.txt',
        "mkdir new; env > new/debug.txt",
        'touch "$OPENAI_API_KEY"',
        'ln -s "$OPENAI_API_KEY" link',
    ],
)
def test_a_key_that_is_written_into_the_candidate_is_never_stored(repo, leak):
    repo.commit(COST)
    with coordinator_of(repo, proposer={"command": f"{leak}; echo $OPENAI_API_KEY | tee /dev/stderr"}) as coordinator:
        proposed = propose(coordinator)
    assert "wrote an API key" in proposed.failure
    assert KEY not in stored(repo)


def test_a_key_that_the_user_committed_is_not_the_proposers_fault(repo):
    repo.commit(COST | {"settings.txt": f"{KEY}\n"})
    with coordinator_of(repo, proposer={"command": "echo more >> settings.txt; env > .aider.log"}) as coordinator:
        proposed = propose(coordinator)
    assert (proposed.failure, changed(repo, proposed)) == (None, ["settings.txt"])


@pytest.mark.parametrize(
    "config",
    [
        {"proposer": {"agent": "aider", "args": ["--openai-api-key", "hunter2"]}},
        {"proposer": {"agent": "aider", "args": ["--set-env", "GROQ_API_KEY=hunter2"]}},
        {"proposer": {"agent": "aider", "args": ["--set-env", "SHOP_TOKEN=hunter2"]}},
        {"proposer": {"agent": "codex", "args": ["-c", 'providers.x.experimental_bearer_token="hunter2"']}},
        {"proposer": {"agent": "claude", "args": ["--settings", '{"env": {"ANTHROPIC_API_KEY": "hunter2"}}']}},
        {"proposer": {"model": "openai:x", "base_url": f"http://localhost:9/{KEY}/v1"}},
        {"proposer": {"command": f"TOKEN=sk-ant-hunter2{'x' * 40} agent"}},
        {"proposer": {"command": "true"}, "checks": [f"check {KEY}"]},
    ],
)
def test_a_key_in_the_config_is_refused(repo, config):
    repo.commit(COST)
    repo.configure(**config)
    result = repo.referee("run")
    assert result.status == 2
    assert "frozen into the ledger" in " ".join(result.err.split())
    assert not any(secret in result.out + result.err + stored(repo) for secret in ("hunter2", KEY))


def test_keys_are_known_by_name_and_by_shape(monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY_FILE", "secrets/service.txt")
    plain = "task-0123456789-abcdefghij-0123456789-abcdefghij and secrets/service.txt"
    assert secrets.redact(f"{KEY} AIza{'b' * 35} {plain}") == f"[OPENAI_API_KEY] [key] {plain}"
    assert all(map(secrets.is_model_key, ("CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "AWS_BEARER_TOKEN_BEDROCK")))
    assert not any(map(secrets.is_model_key, ("STRIPE_API_KEY", "OPENAI_BASE_URL")))
