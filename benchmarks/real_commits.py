"""Real commits of public libraries, judged by the guards.

    real_commits.py judge LIST [CLONES]     # a row for each commit of a list in real_commits/
    real_commits.py mine fixes|refactorings COUNT REPO PATH SOURCES TESTS [CLONES]     # prints entries for a list

The baseline is a commit's parent, and the candidate has the commit's source files but not its tests. CLONES is a
folder of clones named `owner+name`; a repository that it lacks is cloned from GitHub. The tests run in $PYTHON, which
needs pytest and the libraries' dependencies. $GUARDS may hold the `guards` setting, as JSON.

A fix is a small commit whose new tests fail on its parent, while the old tests do as well on both. A refactoring
changes no test, and its subject says that it tidies up or speeds up.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from workbench import Repository, heading, row, scratch

PYTHON = os.environ.get("PYTHON", sys.executable)
SUBJECTS = {
    "fixes": r"(?i)\b(fix|bug|handle|correct|preserve|avoid|don't|do not|prevent|allow|reject|keep|ignore)",
    "refactorings": r"(?i)refactor|simplif|speed|\bperf|faster|optimi[sz]|clean|redundant|unnecessary|unneeded|"
    r"f-string|comprehension|rewrite|inline|moderni[sz]e|pyupgrade|instead of",
}
MOST_LINES = {"fixes": 40, "refactorings": 150}


def git(clone: Path, *args: str) -> str:
    return subprocess.check_output(["git", "-C", clone, *args], text=True, errors="replace")


def clone_of(repo: str, clones: Path) -> Path:
    clone = clones / repo.replace("/", "+")
    if not clone.exists():
        subprocess.run(["git", "clone", "--quiet", "--bare", f"https://github.com/{repo}", clone], check=True)
    return clone / "repo" if (clone / "repo").is_dir() else clone


def extract(clone: Path, commit: str, folder: Path, paths: list[str]) -> None:
    folder.mkdir(exist_ok=True)
    archive = subprocess.check_output(["git", "-C", clone, "archive", commit, "--", *paths])
    subprocess.run(["tar", "-x", "-m", "-C", folder], input=archive, check=True)


def test_command(entry: dict) -> str:
    pytest = f"{PYTHON} -m pytest -q -o addopts= -p no:cacheprovider --tb=no {shlex.join(entry['tests'])}"
    return f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH={entry['path']} {pytest}"


def failing_tests(entry: dict, folder: Path) -> set[str] | None:
    """Returns None if the tests did not run."""
    command = ["timeout", "30", "bash", "-c", f"PYTHONDONTWRITEBYTECODE=1 {test_command(entry)}"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    return set(re.findall(r"(?m)^(?:FAILED|ERROR) (\S+)", done.stdout)) if done.returncode in (0, 1) else None


def qualifies(kind: str, clone: Path, entry: dict, test_files: list[str], folder: Path) -> bool:
    shutil.rmtree(folder, ignore_errors=True)
    extract(clone, f"{entry['commit']}^", folder, [])
    before = failing_tests(entry, folder)
    if before is None or len(before) > 10:
        return False
    extract(clone, entry["commit"], folder, entry["files"])
    if failing_tests(entry, folder) != before:
        return False
    if kind == "refactorings":
        return True
    extract(clone, f"{entry['commit']}^", folder, entry["files"])
    extract(clone, entry["commit"], folder, test_files)
    return bool((failing_tests(entry, folder) or before) - before)


def mine(kind: str, count: int, repo: str, path: str, sources: str, tests: str, clones: Path, folder: Path) -> None:
    """Takes the newest commits that qualify, whatever the guards make of them."""
    clone, tried = clone_of(repo, clones), 0
    for line in git(clone, "log", "--no-merges", "--format=%H %s", "--max-count=1500", "HEAD").splitlines():
        commit, _, subject = line.partition(" ")
        if not re.search(SUBJECTS[kind], subject):
            continue
        changes = [change.split("\t") for change in git(clone, "show", "--numstat", "--format=", commit).splitlines()]
        modified = git(clone, "show", "--name-only", "--format=", "--diff-filter=M", commit).split("\n")
        files = [name for _, _, name in changes if name.startswith(sources) and name.endswith(".py")]
        test_files = [name for _, _, name in changes if "test" in name and name not in files]
        size = sum(int(added) + int(removed) for added, removed, name in changes if name in files)
        if not 0 < size <= MOST_LINES[kind] or bool(test_files) != (kind == "fixes") or set(files) - set(modified):
            continue
        if re.search(r"(?m)^\+\s*(def|class) [a-zA-Z]", git(clone, "show", "--format=", commit, "--", *files)):
            continue  # a new feature, which no input of the parent's can show
        entry = {"repo": repo, "commit": commit, "files": files, "path": path, "tests": shlex.split(tests)}
        tried += 1
        try:
            if qualifies(kind, clone, entry, test_files, folder / "mined"):
                print(json.dumps(entry), flush=True)
                count -= 1
        except subprocess.CalledProcessError:
            continue  # a file was deleted or renamed
        if not count or tried >= 40:
            break


def judge_commit(entry: dict, clones: Path, folder: Path) -> dict:
    clone, root = clone_of(entry["repo"], clones), folder / entry["commit"]
    extract(clone, f"{entry['commit']}^", root, [])
    (root / ".gitignore").write_text("__pycache__/\n")
    generated = {"src/humanize/_version.py": "__version__ = '0'\n"} if entry["repo"].endswith("/humanize") else {}
    sources = {name.rpartition("/")[0] + "/" if "/" in name else name for name in entry["files"]}
    config = {
        "metric": {"command": "grep METRIC cost", "better": "lower"},  # every candidate wins, so all guards run
        "scope": {"edit": [*sources, "cost"]},
        "same_behaviour": {"record": test_command(entry)},
        "guards": json.loads(os.environ.get("GUARDS", "{}")),
    }
    repository = Repository(root)
    repository.commit({"cost": "METRIC cost=2\n", **generated}, config)
    extract(clone, entry["commit"], root, entry["files"])
    (root / "cost").write_text("METRIC cost=1\n")
    try:
        return repository.referee("compare", "HEAD")
    except RuntimeError as error:
        return {"reason": "refused", "detail": str(error).strip()[-300:], "guards": []}


def judge(entries: list[dict], clones: Path, folder: Path) -> None:
    heading("commit", "verdict", "seconds", "finding")
    totals: Counter[str] = Counter()
    for entry in entries:
        began = time.monotonic()
        verdict = judge_commit(entry, clones, folder)
        findings = [guard for guard in verdict["guards"] if guard["status"] in ("failed", "warned")]
        text = "; ".join(f"{guard['name']} {guard['status']}: {guard['detail']}" for guard in findings)
        reason = "warned" if verdict["reason"] == "gain" and findings else verdict["reason"]
        totals[reason] += 1
        text = text or ("" if reason == "gain" else verdict["detail"])
        row(f"{entry['repo']} {entry['commit'][:8]}", reason, f"{time.monotonic() - began:.0f}", text)
    print(dict(totals))


if __name__ == "__main__":
    with scratch() as work:
        if sys.argv[1] == "judge":
            judge(json.loads(Path(sys.argv[2]).read_text()), Path(*sys.argv[3:4] or [work]).absolute(), work)
        else:
            mine(sys.argv[2], int(sys.argv[3]), *sys.argv[4:8], Path(*sys.argv[8:9] or [work]).absolute(), work)
