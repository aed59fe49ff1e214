"""Real git repositories for tests, and ways to run Referee in them."""

import contextlib
import difflib
import io
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

from referee.cli.main import execute

SHARED = Path(__file__).resolve().parents[3] / "shared"
REFEREE = [sys.executable, "-P", "-m", "referee.cli"]
# A metric with no noise and no interpreter to start: the number in cost.txt.
COST = {"cost.txt": "100\n", "bench.sh": 'set -e\nread -r cost < cost.txt\necho "METRIC cost=$((cost))"\n'}
COST_METRIC = {"command": "bash bench.sh", "better": "lower"}


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Project:
    def __init__(self, root):
        self.root = root
        self.patches = root.with_name(f"{root.name}-patches")
        self.config_file = root / "referee.yaml"
        root.mkdir(parents=True, exist_ok=True)
        if not (root / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
        done = subprocess.run(["git", *identity, *args], cwd=self.root, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    def write(self, files):
        """None deletes a file."""
        for name, text in files.items():
            if text is None:
                (self.root / name).unlink()
            else:
                (self.root / name).parent.mkdir(parents=True, exist_ok=True)
                (self.root / name).write_text(text)

    def commit(self, files, message="Change"):
        self.write(files)
        self.git("add", "--force", "--", *files)
        self.git("commit", "--quiet", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def configure(self, **config):
        """Writes an uncommitted referee.yaml. The metric is COST_METRIC and the proposer plays `patch`es by default."""
        defaults = {"metric": COST_METRIC, "proposer": {"patches": str(self.patches)}, "profile": "off"}
        self.config_file.write_text(yaml.safe_dump(defaults | config, sort_keys=False))

    def patch(self, subject, files, before=None):
        """Adds a proposal. It is a diff from `before`, for files that an earlier keep changed, else from the tree."""
        text = f"Subject: {subject}\n\n"
        for name, new in files.items():
            path = self.root / name
            old = (before or {}).get(name, path.read_text() if path.exists() else None)
            names = ("/dev/null" if old is None else f"a/{name}", "/dev/null" if new is None else f"b/{name}")
            text += "".join(difflib.unified_diff((old or "").splitlines(True), (new or "").splitlines(True), *names))
        self.patches.mkdir(exist_ok=True)
        (self.patches / f"{len(list(self.patches.iterdir())):04}.patch").write_text(text)

    def referee(self, *args):
        """Runs the command in this process, which saves importing Prefect again."""
        out, err = io.StringIO(), io.StringIO()
        with contextlib.chdir(self.root), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = execute([str(arg) for arg in args])
        return Result(status, out.getvalue(), err.getvalue())

    def run(self, *args):
        """The JSON of a series that must finish."""
        result = self.referee("run", "--json", *args)
        assert result.status == 0, result.err
        return result.json

    def spawn(self, *args, **options):
        """Starts the command as a process of its own, for signals."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        return subprocess.Popen([*REFEREE, *map(str, args)], cwd=self.root, **streams | options)


def reasons(series):
    return [trial["reason"] for trial in series["trials"]]


def wait_until(condition, timeout=120):
    give_up = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.05)
    return result


def survivors():
    """Live processes that Referee started for this test, known by the REFEREE_HOME that they inherited."""
    commands = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            env = process.environ()
            if "REFEREE_RUN" in env and env.get("REFEREE_HOME") == os.environ["REFEREE_HOME"]:
                commands.append(process.cmdline())
    return commands
