"""Kills series at random moments, resumes each, and checks that nothing was lost, repeated or left behind."""

import collections
import contextlib
import os
import random
import signal
import time

from forked import Forked, ledger, stored
from projects import COST, reasons, survivors, wait_until

COSTS = (150, 80, 7, 50)
REASONS = ["worse", "gain", "check_failed", "gain"]


def _prepare(project):
    project.commit(COST | {"notes.txt": "committed\n"})
    for cost, best in zip(COSTS, (100, 100, 80, 80), strict=True):
        project.patch(f"Try {cost}", {"cost.txt": f"{cost}\n"}, before={"cost.txt": f"{best}\n"})
    project.write({"notes.txt": "stashed\n"})
    project.git("stash")
    project.write({"notes.txt": "staged\n", "data/input.txt": "untracked\n"})
    project.git("add", "notes.txt")
    project.write({"notes.txt": "unstaged\n"})


def _configure(project, with_command):
    # It leaves a process that ignores SIGTERM, which only Referee's clean-up can end.
    command = f"""(trap '' TERM; sleep 600) > /dev/null 2>&1 &
        cost=$(echo {" ".join(map(str, COSTS))} | cut -d' ' -f$REFEREE_TRIAL); echo $cost > cost.txt; sleep 0.1
        echo Try $cost"""
    project.configure(
        carry="data",
        checks=["! grep -qx 7 cost.txt"],
        budget={"trials": len(COSTS)},
        on_finish=f"cat > {project.root.parent}/delivered.json",
        **{"proposer": {"command": command}} if with_command else {},
    )


def _configure_parallel(project, parallel):
    """Each trial has a file of its own, so that the verdicts do not depend on their order."""
    command = f"""(trap '' TERM; sleep 600) > /dev/null 2>&1 &
        cost=$(echo {" ".join(map(str, COSTS))} | cut -d' ' -f$REFEREE_TRIAL); echo $cost > part$cost; sleep 0.1
        echo Try $cost"""
    saved = "+ 50 * $(test -e part150; echo $((!$?))) - 20 * $(test -e part80; echo $((!$?)))"
    saved += " - 30 * $(test -e part50; echo $((!$?)))"
    project.configure(
        metric={"command": f"read -r cost < cost.txt && echo METRIC cost=$((cost {saved}))", "better": "lower"},
        carry="data",
        checks=["test ! -e part7"],
        budget={"trials": len(COSTS)},
        on_finish=f"cat > {project.root.parent}/delivered.json",
        proposer={"command": command, "parallel": parallel},
    )


def _users_own(project):
    files = {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file() and ".git" not in path.parts}
    kept = [(project.root / ".git" / name).read_bytes() for name in ("HEAD", "index", "config")]
    return files, kept, project.git("rev-parse", "main"), project.git("stash", "list")


def _kill(run, records, rng):
    """Some records on, and then some time: the moments spread over a series however fast the machine is."""
    goal = len(records()) + rng.choice((0, 1, 1, 2, 2, 3))
    wait_until(lambda: len(records()) >= goal or run.has_ended(), timeout=300)
    time.sleep(rng.uniform(0, 1) ** 2)
    with contextlib.suppress(ProcessLookupError):
        if not run.has_ended():
            rng.choice((os.kill, os.killpg))(run.pid, signal.SIGKILL)
    return run.wait()


def _one_series(project, rng, kills, moments):
    earlier, seen = stored(), []

    def records():
        return [record for directory in stored() - earlier for record in ledger(directory)]

    while True:
        run = Forked(project, "run", "--json", *(["--resume"] if seen else []))
        result = _kill(run, records, rng) if moments.total() < kills else run.wait()
        now = records()
        assert now[: len(seen)] == seen, "a record was lost"
        seen = now
        wait_until(lambda: not survivors())
        if result.status != -signal.SIGKILL:
            assert result.status == 0, result.err
            assert len(stored() - earlier) == 1
            return result.json, seen
        types = [record["type"] for record in seen if record["type"] != "resumed"]
        moments[types[-1] if types else "nothing"] += 1


def fault_run(project, seed, kills, parallel=1):
    """Gives the number of series, and how many kills came after each type of record."""
    rng, moments, count = random.Random(seed), collections.Counter(), 0
    _prepare(project)
    while moments.total() < kills:
        if parallel > 1:
            _configure_parallel(project, parallel)
        else:
            _configure(project, with_command=count % 2 == 0)
        before = _users_own(project)
        series, records = _one_series(project, rng, kills, moments)
        count += 1

        assert (reasons(series), series["status"], series["result_value"]) == (REASONS, "improved", 50)
        assert [trial["hypothesis"] for trial in series["trials"]] == [f"Try {cost}" for cost in COSTS]
        for kind in ("proposed", "trial"):
            own = [record for record in records if record["type"] == kind]
            if parallel > 1 and kind == "proposed":  # once for each best that it was rebased on
                assert len({(record["number"], record["reference"]) for record in own}) == len(own)
            else:
                assert sorted(record["number"] for record in own) == [1, 2, 3, 4]
        assert [record["type"] for record in records if record["type"] in ("baseline", "verification")] == [
            "baseline",
            "verification",
        ]
        clock = [record["elapsed"] for record in records]
        assert clock == sorted(clock), "the budget did not go on"
        assert project.git("rev-parse", series["branch"]) == series["result"]
        for trial in series["trials"]:
            assert (
                project.git("rev-parse", f"refs/referee/{series['series']}/trial-{trial['number']}") == trial["commit"]
            )
        with open(series["report"]) as report:
            assert "Try 50" in report.read()
        assert series["series"] in (project.root.parent / "delivered.json").read_text()
        assert not os.path.exists(f"{series['directory']}/work")
        assert project.git("fsck", "--full", "--strict", "--no-dangling") == ""
        assert not list((project.root / ".git").rglob("*.lock"))
        assert _users_own(project) == before
    return count, moments
