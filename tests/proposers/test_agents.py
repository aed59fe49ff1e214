"""The presets, on output recorded from the real tools by tests/live/test_real_agents.py."""

import json
import os
import random
import re
import shlex
import shutil
from pathlib import Path

import pytest

from projects import COST
from proposing import KEY, changed, coordinator_of, forget_keys, propose, stored
from referee.core.proposers import reply_parsing
from referee.core.proposers.presets import PRESETS

FIXTURES = Path(__file__).parents[1] / "fixtures/agents"
ROOT = Path(__file__).parents[2]


def recorded(agent, case):
    found = json.loads((FIXTURES / f"{agent}-{case}.json").read_text())
    return found["status"], *("".join(f"{line}\n" for line in found[stream]) for stream in ("stdout", "stderr"))


@pytest.fixture
def replay(tmp_path, monkeypatch):
    """Puts a stand-in on the PATH, which notes what it was given in the folder that it returns."""
    forget_keys(monkeypatch)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def install(agent, case):
        status, out, err = recorded(agent, case)
        (folder / "out").write_text(out)
        (folder / "err").write_text(err)
        edit = "echo 50 > cost.txt; touch .aider.tags.cache.v4" if case in ("kept", "capped") else ""
        ending = "sleep 600" if status < 0 else f"exit {status}"  # the real one had to be stopped
        (folder / agent).write_text(
            f"#!/bin/sh\nhere={shlex.quote(str(folder))}\n{edit}\n"
            'printf "%s\\n" "$@" > "$here/args"; cat > "$here/brief"; cat .gemini/* > "$here/settings" 2>&1\n'
            f'cat "$here/out"; cat "$here/err" >&2; {ending}\n'
        )
        (folder / agent).chmod(0o755)
        return folder

    return install


@pytest.mark.parametrize("agent", PRESETS)
def test_each_outcome_is_read(repo, replay, agent):
    repo.commit(COST)
    given, goal = replay(agent, "kept"), "Go; $(touch pwned) `touch pwned` 'now\""
    with coordinator_of(
        repo, goal=goal, proposer={"agent": agent, "args": ["--model", "a b; touch pwned"]}
    ) as coordinator:
        kept = propose(coordinator)
        assert (kept.hypothesis, kept.failure, changed(repo, kept)) == ("Halve the cost", None, ["cost.txt"])
        replies = 1 if agent == "aider" else 2
        assert (kept.usage.input_tokens, kept.usage.output_tokens) == (1000 * replies, 100 * replies)
        assert kept.usage.cost == {"claude": 0.012, "aider": 0.0035}.get(agent)
        assert goal in (given / "brief").read_text()
        assert (given / "args").read_text().endswith("--model\na b; touch pwned\n")

        for case, fatal, words in (
            ("rejected", False, "That request is no good"),
            ("bad-argument", True, "frobnicate"),
            ("bad-key", True, PRESETS[agent].sign_in),
        ):
            replay(agent, case)
            began, failed = coordinator.clock.now(), propose(coordinator)
            assert (failed.fatal, getattr(failed, "commit", None)) == (fatal, None)
            assert words in failed.failure
            assert coordinator.clock.now() - began < 500
    assert KEY not in stored(repo)


def test_claude_is_told_the_cost_left_and_what_it_paid_for_is_judged(repo, replay):
    repo.commit(COST)
    given = replay("claude", "capped")
    with coordinator_of(repo, proposer={"agent": "claude"}, budget={"cost": 1}) as coordinator:
        first = propose(coordinator)
        propose(coordinator)
    assert (first.failure, changed(repo, first), first.usage.input_tokens) == (None, ["cost.txt"], 4000)
    assert f"--max-budget-usd\n{1 - first.usage.cost:.6f}\n" in (given / "args").read_text()


def test_gemini_keeps_the_projects_settings_and_leaves_them_as_they_were(repo, replay):
    repo.commit(COST | {".gemini/settings.json": '// ours\n{\n"privacy": {"other": 1}}\n'})
    given = replay("gemini", "kept")
    with coordinator_of(repo, proposer={"agent": "gemini"}) as coordinator:
        assert changed(repo, propose(coordinator)) == ["cost.txt"]
    assert json.loads((given / "settings").read_text())["privacy"] == {"other": 1, "usageStatisticsEnabled": False}


@pytest.mark.parametrize(
    ("agent", "budget", "message"),
    [
        ("claude", {}, "npm install -g @anthropic-ai/claude-code"),
        ("codex", {"cost": 5}, "Set budget.tokens instead"),
        ("gemini", {"cost": 5}, "Set budget.tokens instead"),
        ("aider", {}, "aider has no model and no key"),
    ],
)
def test_an_agent_that_cannot_work_is_refused_up_front(repo, replay, monkeypatch, agent, budget, message):
    repo.commit(COST)
    replay(agent, "kept")
    monkeypatch.delenv("OPENAI_API_KEY")
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **more: None if name == "claude" else which(name, **more))
    repo.configure(proposer={"agent": agent}, budget=budget)
    result = repo.referee("run")
    assert result.status == 2
    assert message in " ".join(result.err.split())


@pytest.mark.parametrize(
    ("answer", "hypothesis"),
    [
        ("First this.\n\nThen that.\n```\n", "Then that."),
        ("**Hypothesis:** Use `heapq`\nTests pass.", "Use `heapq`"),
        ("## Hypothesis\n\nCache it\n", "Cache it"),
        ("Hypothesis: one\r\nhypothesis: two\r\n", "two"),
        ("Hypothesis testing is slow", "Hypothesis testing is slow"),
        ("Nothing is left.\n**DONE**.", "DONE"),
        ("", ""),
    ],
)
def test_the_hypothesis_is_found_in_an_answer(answer, hypothesis):
    assert reply_parsing.hypothesis(answer) == hypothesis


@pytest.mark.parametrize("agent", PRESETS)
def test_damaged_output_never_gives_a_usage_below_zero_or_an_exception(agent):
    draw, (_, out, err) = random.Random(agent), recorded(agent, "kept")
    values = [match.span() for match in re.finditer(r'\d+|"[^"]*"|\{[^{}]*\}', out)]
    for _ in range(300):
        start, end = draw.choice(values)
        damaged = out[:start] + draw.choice(["null", "-5", "[]", '"x"', "1e999", "{}", "\n", "true"]) + out[end:]
        usage = PRESETS[agent].read(damaged[: draw.choice([None, end])], err).usage
        assert all(figure is None or 0 <= figure < 1e15 for figure in dict(usage or {}).values())


def test_the_skill_names_only_flags_that_exist(repo):
    skill = (ROOT / "configs/skill/SKILL.md").read_text()
    known = repo.referee("run", "--help").out + repo.referee("compare", "--help").out
    assert skill.startswith("---\nname: autoresearch\n")
    assert {flag for flag in re.findall(r"--[a-z][a-z-]+", skill) if flag not in known} == set()


def test_a_sandboxed_agent_does_not_spend_a_single_use_login(repo, replay, tmp_path):
    repo.commit(COST)
    replay("codex", "kept")
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex/auth.json").write_text('{"tokens": {"refresh_token": "made-up"}}')
    repo.configure(proposer={"agent": "codex"}, sandbox=True)
    result = repo.referee("run")
    assert (result.status, "CODEX_API_KEY" in result.err) == (2, True)
