"""A PostgreSQL server, and processes that end with the test."""

import contextlib
import glob
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from projects import wait_until
from referee.core.workspace.service import free_port

PREFECT = [sys.executable, "-m", "prefect", "--no-prompt"]


@contextlib.contextmanager
def started(command, log, **options):
    with log.open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True, **options)
    try:
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(60)
        process.kill()


@contextlib.contextmanager
def postgres_server(tmp_path):
    initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    assert initdb, "this test needs PostgreSQL's server: apt-get install postgresql"
    programs, port = Path(initdb).resolve().parent, str(free_port())
    with tempfile.TemporaryDirectory(prefix="referee-postgres-") as folder:
        options = {"cwd": folder, "user": "nobody" if os.geteuid() == 0 else None}  # it refuses to run as root
        if options["user"]:
            shutil.chown(folder, "nobody")
        subprocess.run(
            [initdb, "-D", "data", "-U", "prefect", "-A", "trust", "-E", "UTF8", "-N"], check=True, **options
        )
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with started(command, tmp_path / "postgres.log", **options):
            wait_until(
                lambda: subprocess.run([programs / "pg_isready", "-qh", "127.0.0.1", "-p", port]).returncode == 0
            )
            yield f"postgresql+asyncpg://prefect@127.0.0.1:{port}/postgres"
