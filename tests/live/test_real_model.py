"""The built-in agent against llama.cpp's server, with a model that is too poor to help.

It needs `llama-server` on the PATH, and in REFEREE_TEST_GGUF the file that smol_gguf.py makes.
"""

import os
import subprocess
import urllib.request

import pytest

from projects import COST, reasons, wait_until
from proposing import forget_keys
from referee.core.proposers import builtin_agent
from referee.core.workspace.service import free_port


def _is_ready(url):
    try:
        with urllib.request.urlopen(f"{url}/health", timeout=5):
            return True
    except OSError:
        return False


@pytest.fixture(scope="module")
def url():
    port = free_port()
    command = ["llama-server", "--model", os.environ["REFEREE_TEST_GGUF"], "--host", "127.0.0.1", "--port", str(port)]
    command += ["--jinja", "--threads", "1", "--parallel", "1", "--seed", "1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: _is_ready(f"http://127.0.0.1:{port}"))
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_poor_model_gives_clean_failed_trials(project, url, monkeypatch, provider):
    forget_keys(monkeypatch)
    monkeypatch.setattr(builtin_agent, "MAX_REPLY_TOKENS", 64)  # it can ramble on for thousands, which takes minutes
    project.commit(COST)
    proposer = {"model": f"{provider}:smol", "base_url": f"{url}/v1", "timeout": "5m"}
    project.configure(goal="Lower the number in cost.txt", proposer=proposer, budget={"trials": 1})
    series = project.run()
    print([(trial["detail"], trial["usage"]) for trial in series["trials"]])
    assert (series["status"], series["result"]) == ("no_gain", series["baseline"])
    assert reasons(series)
    assert set(reasons(series)) <= {"proposer_failed", "no_change"}
    assert any(trial["usage"]["output_tokens"] for trial in series["trials"])
    assert all(trial["usage"]["cost"] is None for trial in series["trials"])
