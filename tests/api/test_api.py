"""The public API, and the examples and field lists in its manual."""

import dataclasses
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ledgers import Written
from projects import COST, survivors, wait_until
from referee import api

DOCS = Path(__file__).parents[2] / "docs"


def test_the_manuals_examples_run_in_a_thread_and_leave_the_caller_alone(project, monkeypatch, capsys):
    project.commit(COST)
    project.configure()
    project.patch("Halve the cost", {"cost.txt": "50\n"})
    monkeypatch.chdir(project.root)
    examples = re.findall(r"```python\n(.*?)```", (DOCS / "api.md").read_text(), re.DOTALL)
    environment, names = dict(os.environ), {}
    with ThreadPoolExecutor() as pool:
        pool.submit(exec, "\n".join(examples), names).result()
    series, verdict = names["series"], names["verdict"]
    printed = capsys.readouterr()
    assert f"100.0 -> 50.0: git merge {series.branch}" in printed.out and not printed.err
    assert project.git("show", f"{series.branch}:cost.txt") == "50"
    assert (verdict.ratio, verdict.commit) == (0.5, series.result)
    assert names["medians"]["tuning", "tuning"].to_dict() == {"candidate": 50, "reference": 100}
    assert "Improved" in series.report.read_text() and (series.directory / "report.html").exists()
    assert (dict(os.environ), Path.cwd()) == (environment, project.root)


def test_a_rejection_is_a_false_verdict(repo, capsys):
    repo.commit(COST)
    repo.write({"cost.txt": "50\n"})
    repo.configure()
    checks = ["true", "grep -q 100 cost.txt"]
    verdict = api.compare("HEAD", cwd=repo.root, config="referee.yaml", checks=checks, progress=True)
    assert not verdict and (verdict.reason, verdict.commit, verdict.interval) == ("check_failed", None, None)
    assert "REJECT" in capsys.readouterr().err


def test_bad_input_raises_the_commands_message(repo):
    repo.commit(COST)
    repo.write({"--odd.yaml": "metric: {comand: x}\n"})
    with pytest.raises(api.SetupError, match="comand"):
        api.run("--odd.yaml", cwd=repo.root)
    with pytest.raises(api.SetupError, match=r"^'nowhere' is not a commit"):
        api.compare("nowhere", cwd=repo.root, metric="true")
    with pytest.raises(api.SetupError, match="no folder"):
        api.run(cwd=repo.root / "missing")
    with pytest.raises(api.SetupError, match="no series"):
        api.load(cwd=repo.root)


def test_a_loaded_series_has_the_jsons_fields_and_the_manuals_name_them_all(repo):
    written = Written(repo)
    written.gain()
    stored = written.confirm(pairs=4)
    series, printed = api.load(stored.directory), repo.referee("show", "--json").json
    assert series == api.load(stored.started.branch, cwd=repo.root)
    for name in printed.keys() - {"trials"}:
        value = getattr(series, name)
        assert (str(value) if isinstance(value, Path) else value) == printed[name]
    assert series.trials.ratio.tolist() == [0.5] and len(series.measurements) == 16
    with pytest.raises(dataclasses.FrozenInstanceError):
        series.status = "no_gain"
    verdict = [each.name for each in dataclasses.fields(api.Verdict)]
    documented = {
        "report.md": [*printed, *printed["trials"][0], *printed["verification"]],
        "api.md": [*series.trials, *series.measurements, *verdict],
    }
    for page, names in documented.items():
        assert [name for name in names if f"`{name}`" not in (DOCS / page).read_text()] == []


def test_the_api_is_small_and_imports_nothing_heavy():
    assert api.__all__ == ["Series", "SetupError", "Verdict", "compare", "load", "run"]
    code = "import sys, referee.api; print({'prefect', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    "call", [pytest.param("run()", marks=pytest.mark.slow), "ThreadPoolExecutor().submit(run).result()"]
)
def test_ctrl_c_ends_the_series_with_a_report(project, tmp_path, call):
    project.commit(COST)
    project.configure(proposer={"command": f"touch {tmp_path}/proposing; sleep 600"})
    code = (
        "import signal; from concurrent.futures import ThreadPoolExecutor; from referee.api import run\n"
        f"signal.signal(signal.SIGINT, signal.default_int_handler); {call}"
    )
    options = {"cwd": project.root, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-P", "-c", code], **options) as caller:
        try:
            wait_until((tmp_path / "proposing").exists)
        finally:
            os.killpg(caller.pid, signal.SIGINT)
        assert "KeyboardInterrupt" in caller.communicate(timeout=120)[1]
    series = api.load(cwd=project.root)
    assert (series.stop_reason, series.report.exists(), survivors()) == ("interrupted", True, [])
