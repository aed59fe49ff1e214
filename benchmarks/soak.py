"""Short series on a schedule, each of which meets one seeded fault.

    unshare --map-root-user --mount python benchmarks/soak.py [--series 20] [--seed 0]

The mount namespace is for a small disk that can be filled. Every proposal is a true gain, so any other verdict is
a fault's. A series that a fault cuts short is resumed, as an operator would do.
"""

import argparse
import contextlib
import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from referee.core.ledger import catalog
from referee.core.ledger.folder import is_live, work_folder
from referee.core.operations.resume import is_resumable
from referee.core.workspace.service import free_port
from referee.deployments import server
from workbench import REFEREE, Repository, heading, row, scratch

PARTS, RUN_TIMEOUT = "abc", 20
GATE = """done=$(cat part-? | grep -cx 50)
if mv "$SOAK/armed-$1-$done" "$SOAK/held" 2> /dev/null; then
  while test -e "$SOAK/held"; do sleep 0.1; done
fi
"""
PROPOSER = """sh gate.sh proposer
if rm "$SOAK/limit" 2> /dev/null; then echo "{\\"retry_at\\": $(($(date +%s) + 10))}" > $REFEREE_USAGE; exit 75; fi
part=$(grep -lx 100 part-? | head -1)
if test -z "$part"; then echo DONE; else echo 50 > $part && echo Halve $part; fi
"""
METRIC = "sh gate.sh metric; awk '{ n += $1 } END { print \"METRIC cost=\" n }' part-?"
CONFIG = {
    "metric": {"command": METRIC, "better": "lower"},
    "checks": ["sh gate.sh check; head -c 1M /dev/zero > built"],
    "scope": {"edit": ["part-*"], "hide": ["hidden.txt"]},
    "proposer": {"command": PROPOSER},
    "budget": {"trials": 6, "time": "1h", "run_timeout": f"{RUN_TIMEOUT}s"},
}


def wait_until(condition: Callable[[], object]) -> None:
    give_up = time.monotonic() + 600
    while not condition():
        if time.monotonic() > give_up:
            raise TimeoutError("Nothing has happened for ten minutes.")
        time.sleep(0.5)


class Host:
    """A Prefect server and `referee serve`, started again when they end. Each fault is a method."""

    def __init__(self, folder: Path, repository: Repository) -> None:
        self.folder, self.repository, self.port = folder, repository, free_port()
        self.url, self.processes = f"http://127.0.0.1:{self.port}/api", dict[str, subprocess.Popen]()
        os.environ.update(server.NO_TELEMETRY, SOAK=str(folder), PREFECT_API_URL=self.url)
        os.environ.update(PREFECT_HOME=f"{folder}/prefect", REFEREE_LOCK=f"{folder}/lock")

    def keep_up(self) -> None:
        self._keep("server", sys.executable, "-m", "prefect", "server", "start", "--port", str(self.port), "--no-ui")
        wait_until(lambda: server.is_healthy(self.url))
        self._keep("serve", *REFEREE, "serve", "--cron", "* * * * *")

    def _keep(self, name: str, *command: str) -> None:
        if name not in self.processes or self.processes[name].poll() is not None:
            self.processes[name] = subprocess.Popen(command, cwd=self.repository.root, stdout=2, process_group=0)

    def end(self, name: str, number: int = signal.SIGTERM) -> None:
        os.killpg(self.processes[name].pid, number)
        self.processes[name].wait()

    def release(self, then_wait: float = 0) -> None:
        (self.folder / "held").unlink(missing_ok=True)
        time.sleep(then_wait)

    def usage_limit(self) -> None:
        (self.folder / "limit").touch()

    def full_disk(self) -> None:
        filler = Path(os.environ["REFEREE_HOME"], "filler")
        subprocess.run(["dd", "if=/dev/zero", f"of={filler}"], capture_output=True)
        self.release(10)
        filler.unlink()

    def suspension(self) -> None:
        serve = psutil.Process(self.processes["serve"].pid)
        tree = [serve, *serve.children(recursive=True)]
        for number, seconds in ((signal.SIGSTOP, RUN_TIMEOUT + 5), (signal.SIGCONT, 0)):
            for process in tree:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.send_signal(number)
            time.sleep(seconds)

    def git_gc(self) -> None:
        self.repository.git("gc", "--quiet", "--prune=now")

    def hang_up(self) -> None:
        self.end("serve", signal.SIGHUP)

    def lost_server(self) -> None:
        self.end("server", signal.SIGKILL)
        self.release(15)


FAULTS = (Host.usage_limit, Host.full_disk, Host.suspension, Host.git_gc, Host.hang_up, Host.lost_server)


@contextlib.contextmanager
def small_disk(folder: Path) -> Iterator[None]:
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "soak", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def run_with_fault(host: Host, fault: Callable[[Host], None], where: str) -> None:
    (host.folder / f"armed-{where}").touch()
    wait_until(lambda: host.keep_up() or (host.folder / "held").exists())
    (series,) = filter(is_live, catalog.loaded())
    fault(host)
    host.release()
    wait_until(lambda: host.keep_up() or not is_live(series))
    series.refresh()
    cut_short = is_resumable(series)
    if cut_short:
        host.repository.referee("run", "--resume", series.id)
        series.refresh()
    reasons = ", ".join(trial.reason for trial in series.trials)
    row(fault.__name__.replace("_", " "), where, "yes" if cut_short else "", reasons, series.status)


def left_running(folder: Path) -> list[int]:
    processes = psutil.process_iter(["environ"])
    return [process.pid for process in processes if (process.info["environ"] or {}).get("SOAK") == str(folder)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--series", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    faults = [FAULTS[number % len(FAULTS)] for number in range(options.series)]
    rng.shuffle(faults)
    with scratch() as folder, small_disk(folder / "home"):
        repository = Repository(folder / "project")
        repository.commit({f"part-{name}": "100\n" for name in PARTS} | {"gate.sh": GATE, "hidden.txt": ""}, CONFIG)
        host = Host(folder, repository)
        heading("fault", "in, after how many gains", "resumed", "verdicts", "status")
        try:
            for fault in faults:
                run_with_fault(host, fault, f"{rng.choice(('proposer', 'check', 'metric'))}-{rng.choice((1, 2))}")
            wait_until(lambda: not any(map(is_live, catalog.loaded())))
        finally:
            for name in reversed(host.processes):
                host.end(name)
        all_series = list(catalog.loaded())
        gains = [repository.git("diff", "--name-only", "HEAD", series.started.branch).split() for series in all_series]
        reasons = [trial.reason for series in all_series for trial in series.trials]
        wrong = {
            "faults taken for verdicts": sum(reason not in ("gain", "interrupted") for reason in reasons),
            "gains lost": sum(len(PARTS) - len(changed_files) for changed_files in gains),
            "series not confirmed": sum(series.status != "improved" for series in all_series),
            "processes left": len(left_running(folder)),
            "checkouts left": sum(work_folder(series).exists() for series in all_series),
        }
    print(f"\n{len(all_series)} series;", ", ".join(f"{name}: {count}" for name, count in wrong.items()))
    sys.exit(any(wrong.values()))


if __name__ == "__main__":
    main()
