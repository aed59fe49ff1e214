"""Runs `referee` in a process of its own, forked from one that has already spent the seconds that imports take."""

import json
import multiprocessing
import os
import signal
import sys
import tempfile
from pathlib import Path

from projects import Result

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    ["pytest", "referee.cli.main", "referee.cli.terminal", "referee.flows.optimize", "referee.core.report.html_page"]
)


def _main(arguments, cwd, env, folder):
    from referee.cli.main import main

    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would ignore it
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["referee", *arguments]
    main()


class Forked:
    def __init__(self, project, *arguments, env=None):
        self.folder = Path(tempfile.mkdtemp(dir=project.root.parent))
        given = ([*map(str, arguments)], project.root, os.environ | (env or {}), self.folder)
        self.process = _context.Process(target=_main, args=given, daemon=True)
        self.process.start()
        self.pid = self.process.pid

    def has_ended(self):
        return not self.process.is_alive()

    def wait(self, timeout=300):
        self.process.join(timeout)
        assert self.has_ended(), "it did not end"
        out, err = (path.read_text() if path.exists() else "" for path in (self.folder / "out", self.folder / "err"))
        return Result(self.process.exitcode, out, err)


def ledger(directory):
    """The whole lines of a series' ledger, read without Referee's help."""
    path = Path(directory) / "ledger.jsonl"
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []


def stored():
    """The folders of the series that have begun."""
    return {folder for folder in Path(os.environ["REFEREE_HOME"]).glob("series/*") if ledger(folder)}
