"""Runs each worked example to its end, and holds its verdicts against docs/examples.md. Takes minutes."""

import json
import re
import shutil
import subprocess

import pytest
from tests.manual.test_examples import NAMES, documented_trials, run, section

TOOLS = {"dotnet": "dotnet", "rust": "cargo"}


@pytest.mark.parametrize("name", NAMES)
def test_the_verdicts_are_those_of_the_manual(name, tmp_path, prefect_api):
    if not shutil.which(tool := TOOLS.get(name, "python3")):
        pytest.skip(f"{tool} is not installed")
    done = run(name, tmp_path, "--json")
    print(done.stderr)
    assert done.returncode == 0
    series, expected = json.loads(done.stdout), documented_trials(name)
    assert [(trial["hypothesis"], trial["decision"], trial["reason"]) for trial in series["trials"]] == expected
    assert series["verification"]["status"] == "confirmed"

    confirmed = re.findall(r"\d+", re.search(r"Verification confirms ([^.]+)", section(name))[1])
    log = ["git", "log", "--reverse", "--format=%s", f"main..{series['branch']}"]
    subjects = subprocess.check_output(log, cwd=tmp_path, text=True).splitlines()
    assert subjects == [expected[int(number) - 1][0] for number in confirmed]
