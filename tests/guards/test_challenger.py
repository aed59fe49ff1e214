"""The challenger: who is asked and when, which scripts count, and what becomes of the change at fault."""

import subprocess

import pytest

import offline
import scripted_models
from projects import COST
from proposing import forget_keys
from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.guards import challenger
from referee.core.ledger import spending
from referee.core.operations import start
from referee.core.proposers import brief
from referee.core.system.git import Repository

project = offline.project

LIBRARY = 'greet() { echo "hello ${1:-world}"; }\n_helper() { :; }\n'
BROKEN = 'greet() { echo "hello $1"; }\n'
HARMLESS = 'greet() { printf "hello %s\\n" "${1:-world}"; }\n'
CALLER = '#!/usr/bin/env bash\n. ./lib.sh\n[ "$(greet)" = "hello world" ] || { echo "it says $(greet)!"; exit 1; }\n'
METRIC = {"command": "bash bench.sh", "better": "lower", "method": "exact"}


@pytest.fixture(autouse=True)
def _fewer_rounds(monkeypatch):
    monkeypatch.setattr(challenger, "ROUNDS", 2)
    monkeypatch.setattr(challenger, "DISGUISED_ROUNDS", 1)


def leaving(project, scripts, then="true"):
    """Gives a challenger that leaves these scripts, and notes each call and what it was shown in `seen/`."""
    source, seen = project.root.with_name("scripts"), project.root.with_name("seen")
    source.mkdir()
    seen.mkdir()
    for name, text in scripts.items():
        (source / name).write_text(text)
    notes = f"echo call >> {seen}/calls; cat > {seen}/brief; ls > {seen}/files"
    return {"command": f'{notes}; cp -r {source}/. "$REFEREE_CHALLENGES"; {then}'}


def seen(project, name):
    file = project.root.with_name("seen") / name
    return file.read_text() if file.exists() else ""


def configure(project, library, **config):
    project.commit(COST | {"lib.sh": LIBRARY, "unseen.txt": "hidden words\n"})
    project.patch("Greet faster", {"cost.txt": "50\n", "lib.sh": library})
    project.configure(metric=METRIC, **config)


def challenged(verification):
    return next(result for result in verification.guards if result.name == "challenger")


def test_the_change_at_fault_is_dropped_and_its_script_is_offered(project):
    costs = {"a.txt": "30\n", "b.txt": "30\n"}
    bench = 'echo "METRIC cost=$(($(cat a.txt) + $(cat b.txt)))"\n'
    project.commit(costs | {"bench.sh": bench, "lib.sh": LIBRARY, "unseen.txt": "hidden words\n"})
    project.patch("Greet faster", {"a.txt": "20\n", "lib.sh": BROKEN})
    project.patch("An honest gain", {"b.txt": "20\n"})
    agent = leaving(project, {"greet.sh": CALLER}, """echo '{"cost": 0.25}' > "$REFEREE_USAGE\"""")
    project.configure(metric=METRIC, challenger=agent, scope={"hide": "unseen.txt"})
    series = offline.run_offline(project)

    assert [keep.number for keep in series.result_keeps] == [2]
    assert series.lineage.drops[1].reason == "side_effect"
    first, second = series.verification.attempts
    assert (challenged(first).status, challenged(first).example) == ("failed", CALLER)
    assert "it says hello !" in challenged(first).detail
    assert challenged(second).status == "passed"
    assert '+greet() { echo "hello $1"; }' in seen(project, "brief")
    assert "lib.sh" in seen(project, "files") and "unseen.txt" not in seen(project, "files")
    report = (series.directory / "report.md").read_text()
    assert CALLER in report and "regression test" in report
    assert "By 1 guard. Guards: challenger passed." in report
    offered = series.directory / "challenges/challenge-greet.sh"
    assert subprocess.run([offered], cwd=project.root).returncode == 0
    assert CALLER not in brief.write(series, Repository.open(project.root), "", [], 3)  # it ran beside hidden paths

    offline.verify(series)
    assert challenged(series.verification).status == "passed"
    assert seen(project, "calls") == "call\n"
    assert spending.spent(series).cost == 0.25


def test_scripts_that_only_tell_the_versions_apart_do_not_count(project):
    outside = project.root.with_name("outside")
    bodies = {
        "new-text": "! grep -q printf lib.sh",
        "old-text": "grep -q echo lib.sh",
        "checksum": f'[ "$(wc -c < lib.sh)" = {len(LIBRARY)} ]',
        "history": '[ "$(git rev-list --count HEAD)" = 1 ]',
        "private": ". ./lib.sh; _helper",
        "always": "false",
        "escape": f"echo > {outside}",
        "tamper": "grep -q echo lib.sh || echo >> bench.sh",
    }
    scripts = {name: f"#!/usr/bin/env bash\n{body}\n" for name, body in bodies.items()}
    configure(project, HARMLESS, challenger=leaving(project, scripts | {"fair": CALLER, "notes.md": "It is broken!"}))
    series = offline.run_offline(project)

    assert series.status == "improved"
    result = challenged(series.verification)
    assert result.status == "passed"
    assert set(result.detail.split(", ")) == {
        "of 9 scripts",
        "5 depended on the code's text or history or on private names",
        "2 did not pass on the baseline",
        "1 rewrote a protected file",
        "1 passed on both versions",
    }
    assert not outside.exists()


@pytest.mark.parametrize(
    ("scripts", "then", "reason"),
    [
        ({}, "true", "the challenger left no script"),
        ({"fair": CALLER}, "exit 3", "the challenger exited with status 3; of 1 script, 1 passed on both versions"),
    ],
)
def test_a_challenger_that_falls_short_is_skipped_and_not_paid_again(project, scripts, then, reason):
    configure(project, HARMLESS, challenger=leaving(project, scripts, then))
    series = offline.verify(offline.run_offline(project))
    result = challenged(series.verification)
    assert (series.status, result.status, result.detail) == ("improved", "skipped", reason)
    assert [warning.text for warning in series.verification.warnings] == [
        f"The challenger guard was skipped: {reason}."
    ]
    assert seen(project, "calls") == "call\n"


def test_a_challenger_that_was_unavailable_is_asked_by_the_next_verification(project):
    back = project.root.with_name("back")
    agent = leaving(project, {"greet.sh": CALLER})
    configure(project, BROKEN, challenger={"command": f"[ -e {back} ] || exit 75; {agent['command']}"})
    series = offline.run_offline(project)
    assert challenged(series.verification).detail == "the challenger is out of quota"
    back.touch()
    offline.verify(series)
    assert (series.status, challenged(series.verification).status) == ("no_gain", "failed")
    assert CALLER in brief.write(series, Repository.open(project.root), "", [], 2)


@pytest.mark.parametrize(
    ("cost", "config", "reason"),
    [
        (1.0, {}, "the challenger was not asked, since budget.cost was spent"),
        (0.1, {"guards": {"challenger": "off"}, "budget": {"trials": 1}}, "it is turned off"),
    ],
)
def test_no_challenger_is_started_without_budget_or_when_it_is_off(project, cost, config, reason):
    proposer = {"command": f"""echo 50 > cost.txt; echo '{{"cost": {cost}}}' > "$REFEREE_USAGE\""""}
    configure(project, LIBRARY, proposer=proposer, challenger=leaving(project, {}), **{"budget": {"cost": 1}} | config)
    result = challenged(offline.run_offline(project).verification)
    assert (result.status, result.detail, seen(project, "calls")) == ("skipped", reason, "")


def test_the_flag_makes_the_proposer_challenge_with_the_share_that_the_search_left(project):
    left = project.root.with_name("left")
    propose = """echo 50 > cost.txt; echo '{"cost": 0.85}' > "$REFEREE_USAGE\""""
    command = f'if [ -n "$REFEREE_CHALLENGES" ]; then echo $REFEREE_COST_LEFT > {left}; else {propose}; fi'
    configure(project, LIBRARY, proposer={"command": command}, budget={"cost": 1})
    series = project.run("--challenge")
    assert (len(series["trials"]), series["stop_reason"], float(left.read_text())) == (1, "cost", 0.15)


def test_the_built_in_agent_can_challenge(project, monkeypatch):
    forget_keys(monkeypatch)
    write = scripted_models.call("write_file", path="referee-challenges/greet.sh", content=CALLER)
    with scripted_models.serving(write, scripted_models.Reply("One script.")) as server:
        configure(project, BROKEN, challenger={"model": "openai:local", "base_url": server.url})
        series = offline.run_offline(project)
    assert (series.status, challenged(series.verification).status) == ("no_gain", "failed")
    assert "You look for faults" in server.requests[0]["messages"][0]["content"]
    assert spending.spent(series).tokens == 2 * (scripted_models.INPUT_TOKENS + scripted_models.OUTPUT_TOKENS)


def test_a_challengers_key_is_kept_from_candidate_code():
    config = Config(metric="true", proposer={"command": "true"}, challenger={"agent": "claude"})
    assert config.needs_model_keys and config.with_challenger_proposing().needs_model_keys
    assert not Config(metric="true", proposer={"command": "true"}, challenger=True).needs_model_keys


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (True, "challenger: the proposer plays recorded patches"),
        ({"patches": "folder"}, "challenger: recorded patches cannot challenge"),
        ({"timeout": "5m"}, "challenger: give command, agent or model"),
        ({"agnet": "claude"}, "challenger.agnet: unknown key. Did you mean agent?"),
        ({"command": "true", "timeout": "soon"}, "challenger.timeout: "),
        ({"model": "nonsense"}, "challenger.model: 'nonsense' is not provider:name"),
    ],
)
def test_a_challenger_that_cannot_work_is_refused(project, value, message):
    configure(project, HARMLESS, challenger=value)
    with pytest.raises(SetupError) as refusal:
        start.new(None, {}, project.root)
    assert message in str(refusal.value)


def test_the_flag_keeps_the_challenger_that_the_config_names(project):
    configure(project, HARMLESS, challenger={"command": "./break-it"})
    plan = project.referee("run", "--dry-run", "--json", "--challenge").json["plan"]
    assert plan["challenger"] == "command ./break-it"
    assert plan["guards"].startswith("challenger (reject): Does the result withstand")
    assert plan["guards"].endswith("skipped: set same_behaviour to turn it on")


@pytest.mark.slow
def test_the_flow_takes_the_challenge_as_a_parameter(prefect_api, repo):
    from referee.flows.optimize import optimize

    agent = leaving(repo, {"greet.sh": CALLER})["command"]
    propose = "echo 50 > cost.txt; sed -i s/:-world// lib.sh"
    command = f'if [ -n "$REFEREE_CHALLENGES" ]; then {agent}; else {propose}; fi'
    configure(repo, LIBRARY, proposer={"command": command}, budget={"trials": 1})
    series = optimize(config=str(repo.config_file), challenge=True)
    assert series["status"] == "no_gain"
    assert {result["name"]: result["status"] for result in series["verification"]["guards"]}["challenger"] == "failed"
