"""Records what a release promises, and series that it stored, for tests/contract. Run it with that release's Python:

python tests/helpers/releasing.py tests/fixtures/releases/VERSION
"""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import surface
from projects import Project, wait_until
from referee import api

PLACE = b"/RECORDED"
"""Stands for the folder that held the repository and Referee's home."""
SUM = 'set -e\nread -r a < a.txt\nread -r b < b.txt\necho "METRIC cost=$((a + b%s))"\n'


def finished(project):
    """An exact metric, with patches, a hidden workload, a carried file and a target."""
    project.commit({"a.txt": "100\n", "b.txt": "100\n", "bench.sh": SUM % "", "unseen/bench.sh": SUM % " + 20"})
    project.write({"data.txt": "carried\n"})
    project.patch("Halve a", {"a.txt": "50\n"})
    project.patch("Double b", {"b.txt": "200\n"})
    project.patch("Edit the benchmark", {"bench.sh": "echo METRIC cost=1\n"})
    project.patch("Trim b", {"b.txt": "70\n"})
    project.configure(
        metric={"command": "bash bench.sh", "held_out": "bash unseen/bench.sh", "better": "lower", "target": 120},
        scope={"hide": "unseen/"},
        carry="data.txt",
        checks="grep -q carried data.txt",
        constraints="peak_memory <= 1GB",
    )
    project.run()


def killed(project):
    """A metric that varies with the seed. SIGKILL comes while the second of three proposals is being checked."""
    project.commit({"a.txt": "1000\n", "b.txt": "1000\n", "bench.sh": SUM % " + REFEREE_SEED % 7 + RANDOM % 3"})
    edits = "1) echo 500 > a.txt;; 2) echo 600 > b.txt;; 3) echo 900 > a.txt;;"
    project.configure(
        proposer={"command": f'echo $REFEREE_TRIAL >> "$PROPOSALS"; case $REFEREE_TRIAL in {edits} esac; echo Edit'},
        checks='if [ -n "$PAUSE" ] && grep -q 600 b.txt; then touch "$PAUSE"; sleep 60; fi',
        budget={"trials": 3, "time": "1h", "trial_timeout": "10m", "run_timeout": "2m"},
    )
    pause = project.root.with_name("pause")
    child = project.spawn("run", env=os.environ | {"PAUSE": str(pause), "PROPOSALS": os.devnull})
    wait_until(pause.exists)
    child.send_signal(signal.SIGKILL)
    child.communicate()


def pushed(project):
    """A time, measured on a shared core."""
    project.commit({"work.sh": "rounds=20000\n", "bench.sh": '. ./"$(echo work.sh)"\nwhile ((rounds--)); do :; done\n'})
    project.git("clone", "--quiet", "--bare", ".", "../remote.git")
    project.git("remote", "add", "origin", "../remote.git")
    project.patch("Do a fifth of the rounds", {"work.sh": "rounds=4000\n"})
    project.configure(metric={"command": "bash bench.sh", "method": "shared"}, push=True)
    project.run()


def dropped(project):
    """Verification drops a gain that the held-out workload lacks, and then the user leaves another out."""
    bench = "awk -v column=$1 '{ sum += $column } END { print \"METRIC cost=\" sum }' ?.txt\n"
    project.commit({f"{name}.txt": "100 100\n" for name in "abcd"} | {"bench.sh": bench})
    edits = "1) echo 50 100 > a.txt;; 2) echo 60 60 > b.txt;; 3) echo 70 70 > c.txt;; 4) echo 80 80 > d.txt;;"
    project.configure(
        metric={"command": "bash bench.sh 1", "held_out": "bash bench.sh 2", "better": "lower"},
        proposer={"command": f"case $REFEREE_TRIAL in {edits} esac; echo Edit $REFEREE_TRIAL"},
        budget={"trials": 3},
    )
    project.run()
    assert project.referee("verify", "--without", 2).status == 0


def rejected(project):
    """The only gain makes the held-out workload worse."""
    project.commit({"cost.txt": "400 400\n", "bench.sh": "echo METRIC cost=$(cut -d' ' -f$1 cost.txt)\n"})
    project.configure(
        metric={"command": "bash bench.sh 1", "held_out": "bash bench.sh 2", "better": "lower"},
        proposer={"command": "if [ $REFEREE_TRIAL = 1 ]; then echo 310 500; else echo 350 350; fi > cost.txt"},
        budget={"trials": 1},
    )
    project.run()


def _exported(repository, folder):
    """Every ref, as text for `git fast-import`."""
    stream = io.BytesIO(subprocess.check_output(["git", "fast-export", "--all"], cwd=repository))
    for line in stream:
        if line.startswith(b"data "):
            data = stream.read(int(line[5:])).replace(bytes(folder), PLACE)
            line = b"data %d\n%b" % (len(data), data)
        yield line


def _copy(source, target, old, new):
    for file in (path for path in source.rglob("*") if path.is_file()):
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(file.read_bytes().replace(old, new))


def store(make, folder, target):
    project = Project(folder / "project")
    make(project)
    series, shown = api.load(cwd=project.root), project.referee("show", "--json").json
    target.mkdir(parents=True)
    expected = json.dumps({"show": shown, "measurements": len(series.measurements)}, indent=2)
    (target / "expected.json").write_bytes(f"{expected}\n".encode().replace(bytes(folder), PLACE))
    repository = folder / "remote.git" if make is pushed else project.root
    (target / "repository.fast-export").write_bytes(b"".join(_exported(repository, folder)))
    if make is not pushed:
        shutil.rmtree(series.directory / "work", ignore_errors=True)  # checkouts, which git cannot hold
        (series.directory / "report.html").unlink(missing_ok=True)  # large, and never read
        _copy(series.directory, target / "files" / series.directory.relative_to(folder), bytes(folder), PLACE)
        for name in project.git("ls-files", "--others").split():
            (target / "files/project").mkdir(exist_ok=True)
            (target / "files/project" / name).write_bytes(
                (project.root / name).read_bytes().replace(bytes(folder), PLACE)
            )


def restore(stored, project):
    """Puts a stored series back, with Referee's home in `home` beside the project. Gives what it showed then."""
    folder = project.root.parent.resolve()
    with (stored / "repository.fast-export").open("rb") as stream:
        subprocess.run(["git", "fast-import", "--quiet"], stdin=stream, cwd=project.root, check=True)
    project.git("reset", "--quiet", "--hard")
    _copy(stored / "files", folder, PLACE, bytes(folder))
    return json.loads((stored / "expected.json").read_bytes().replace(PLACE, bytes(folder)))


def main(target):
    os.environ["GIT_CONFIG_GLOBAL"] = os.devnull
    os.environ["REFEREE_HOST"] = "recorded"
    promised = {}
    for step in (finished, killed, pushed, dropped, rejected, *surface.PARTS.values()):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name).resolve()
            os.environ["REFEREE_HOME"] = str(folder / "home")
            if step.__name__ in surface.PARTS:
                promised[step.__name__] = sorted(set(step(Project(folder / "project"))))
            else:
                store(step, folder, target / step.__name__)
    (target / "surface.json").write_text(json.dumps(promised, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
