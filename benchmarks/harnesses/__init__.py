"""Small projects on real harnesses, with rows of about 1 ms, 20 ms and 100 ms whose cost is linear in one constant.

In `ten_rows` the constant scales one row only, `test_scaled`.
"""

import re
import shutil
from pathlib import Path

from workbench import Repository

NEEDS = {
    "pytest_benchmark": ["python3"],
    "ten_rows": ["python3"],
    "python_timer": ["python3"],
    "node_timer": ["node"],
    "tinybench": ["node", "npm"],
    "go_bench": ["go"],
    "google_benchmark": ["cmake", "c++"],
}
"""The programs that each needs on the PATH. pip and npm install the rest; CMake must find Google Benchmark."""
_SCALE = re.compile(r"SCALE = \d+(;?).*")


def build(name: str, folder: Path) -> Repository:
    """A repository of that project inside `folder`, with the config that `referee init` writes, all committed."""
    repository = Repository(folder / name)
    litter = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(__file__).with_name(name), repository.root, ignore=litter, dirs_exist_ok=True)
    repository.init()
    return repository


def scaled(repository: Repository, factor: float) -> str:
    """A commit on top of HEAD that does `factor` times the work. With 1, only a comment differs. HEAD stays put."""
    (source,) = repository.root.glob("work.*")
    comment = "#" if source.suffix == ".py" else "//"
    text = _SCALE.sub(rf"SCALE = {round(1000 * factor)}\1  {comment} scaled", source.read_text(), count=1)
    commit = repository.commit({source.name: text})
    repository.git("reset", "--quiet", "--hard", "HEAD^")
    return commit
