"""What the live benchmarks share: a throwaway repository, and Referee run in it as a user would."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml

REFEREE = [sys.executable, "-P", "-m", "referee.cli"]


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root
        root.mkdir(exist_ok=True)
        self.git("init", "--quiet")

    def git(self, *args: str) -> str:
        identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@localhost", "-c", "commit.gpgSign=false"]
        return subprocess.check_output(["git", *identity, *args], cwd=self.root, text=True).strip()

    def commit(self, files: dict[str, str], config: dict[str, object] | None = None) -> str:
        if config:
            files = files | {"referee.yaml": yaml.safe_dump(config)}
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")

    def init(self) -> None:
        """Commits the files, and then the config that `referee init` writes for them."""
        self.commit({})
        subprocess.run([*REFEREE, "init"], cwd=self.root, stdout=subprocess.DEVNULL, check=True)
        self.commit({})

    def referee(self, *args: str, wrapper: Sequence[str] = ()) -> dict:
        done = subprocess.run([*wrapper, *REFEREE, *args, "--json"], cwd=self.root, capture_output=True, text=True)
        if done.returncode > 1 or not done.stdout:
            raise RuntimeError(done.stderr)
        return json.loads(done.stdout)


def published(release: str, folder: Path) -> Repository:
    """A repository that holds the source distribution of `name==version`."""
    download = ["pip", "download", "--quiet", "--no-deps", "--no-binary", release.partition("==")[0], "--dest", folder]
    subprocess.run([sys.executable, "-m", *download, release], check=True, capture_output=True)
    root = folder / release.replace("==", "-")
    subprocess.run(["tar", "-xf", f"{root}.tar.gz", "-C", folder, "--no-same-owner"], check=True)
    repository = Repository(root)
    repository.commit({})
    return repository


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder for everything, Referee's state included. Commands find this interpreter as `python`."""
    with tempfile.TemporaryDirectory(prefix="referee-benchmark-") as folder:
        os.environ["REFEREE_HOME"] = f"{folder}/home"
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        yield Path(folder)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))
