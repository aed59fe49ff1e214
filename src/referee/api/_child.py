"""Runs a command in a child process, which leaves the caller's folder, signals, event loop and Prefect alone."""

import codecs
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from referee.configs.errors import SetupError
from referee.core.system.home import home

GRACE = 60.0
"""Seconds for an interrupted child to end its commands and write its report."""
_MESSAGE = re.compile(r"^referee: (.*)", re.MULTILINE | re.DOTALL)


def run_command(
    command: str, arguments: Sequence[object], flags: Mapping[str, object], cwd: Path, progress: bool
) -> dict[str, Any]:
    """Runs `referee` with these arguments, and returns the JSON that it prints."""
    words = [*_flags(flags), "--", *(str(argument) for argument in arguments if argument is not None)]
    # Files and not pipes: nothing blocks when it is not read, or when a stray process keeps one open.
    with tempfile.TemporaryDirectory(prefix="referee-") as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        with out.open("wb") as stdout, err.open("wb") as stderr, err.open("rb") as log:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "referee.cli", command, "--json", *words],
                cwd=cwd,
                env=os.environ | {"REFEREE_HOME": str(home())},  # a relative one would move with cwd
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                # Ctrl-C must reach the child once. The main thread passes it on; no other thread ever hears of it.
                start_new_session=threading.current_thread() is threading.main_thread(),
            )
            status = _wait(child, log if progress else None)
        printed, said = out.read_bytes(), err.read_text(errors="replace")
    message = _MESSAGE.search(said)
    if status == 2 and message:
        raise SetupError(message[1].strip())
    try:
        return dict(json.loads(printed))
    except ValueError:
        raise RuntimeError(f"referee {command} ended with status {status} and no result:\n{said[-3000:]}") from None


def _flags(flags: Mapping[str, object]) -> Iterator[str]:
    for name, value in flags.items():
        values = value if isinstance(value, list | tuple) else [value]
        yield from (f"--{name}={item}" for item in values if item is not None)


def _wait(child: subprocess.Popen[bytes], log: BinaryIO | None) -> int:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    try:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(0.25)
            if log:
                print(decoder.decode(log.read()), end="", file=sys.stderr, flush=True)
            if child.returncode is not None:
                return child.returncode
    except BaseException:
        child.terminate()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(GRACE)
        finally:
            child.kill()
            child.wait()
        raise
