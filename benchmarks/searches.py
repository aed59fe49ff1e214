"""Referee and OpenEvolve on the same landscapes, with the same blind mutator in the place of a model.

    python -m venv ../openevolve && ../openevolve/bin/pip install openevolve==0.4.1
    unshare --map-root-user --net sh -c 'ip link set lo up &&
        python benchmarks/searches.py --openevolve ../openevolve/bin/openevolve-run'

`greedy` and `explore` run Referee's loop, judge and verification on a real repository, with no Prefect, and call
the landscape as a function, as OpenEvolve does. `explore-command` is the whole `referee run`, with a process for
each evaluation. OpenEvolve has its default settings, a clean environment, and a mock of the chat API on loopback.
"""

import argparse
import itertools
import json
import random
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import yaml

import landscapes
from landscapes import FILE, LANDSCAPES, Point
from referee.core.judging.judge import Judge
from referee.core.judging.scripted_executor import Script, ScriptedCall, ScriptedRun
from referee.core.ledger.series import Series
from referee.core.methods.pairing.comparison import DRAWS
from referee.core.operations import start
from referee.core.proposers import Proposal
from referee.core.proposers.runner import Assignment
from referee.core.search import loop, verification
from referee.core.search.coordinator import Coordinator
from workbench import Repository, heading, row, scratch

SCRIPT = f"{sys.executable} -S {landscapes.__file__}"
EVALUATOR = """\
import random
from pathlib import Path

import landscapes


def evaluate(path):
    with open({log!r}, "a") as log:
        print(path, file=log)
    point = landscapes.read(Path(path).read_text())
    return {{"combined_score": landscapes.LANDSCAPES[{name!r}].measure(point, random.Random())}}
"""


@dataclass(frozen=True)
class Problem:
    landscape: str
    proposals: int
    seed: int


@dataclass(frozen=True)
class Result:
    point: Point
    claimed_score: float
    evaluations: int


def _project(folder: Path, problem: Problem, search: str) -> Repository:
    project = Repository(folder / "project")
    config = {
        "metric": {"command": f"{SCRIPT} score {problem.landscape}", "better": "higher"},
        "search": search,
        "budget": {"trials": problem.proposals, "stall": "unlimited"},
        "proposer": {"command": f"{SCRIPT} mutate {problem.seed}"},
    }
    project.commit({FILE: landscapes.program(LANDSCAPES[problem.landscape].start)}, config)
    return project


def _result_of(series: Series, project: Repository) -> Result:
    point = landscapes.read(project.git("show", f"{series.started.branch}:{FILE}"))
    evaluations = sum(len(record.rows) for record in series.ledger.measurements())
    return Result(point, series.values[1], evaluations)


def run_loop(folder: Path, problem: Problem, search: str) -> Result:
    project, rng = _project(folder, problem, search), random.Random(ascii(problem))
    DRAWS.seed(f"draws {problem}")
    scores = []

    def evaluate(call: ScriptedCall) -> ScriptedRun:
        scores.append(LANDSCAPES[problem.landscape].measure(landscapes.read(call.files[FILE]), rng))
        return ScriptedRun(f"METRIC score={scores[-1]}\n")

    script, coordinator = Script(evaluate), Coordinator(start.new(None, {}, project.root))
    coordinator.clock, repository = script.clock, coordinator.repository

    def propose(assignment: Assignment) -> Proposal:
        parent = landscapes.read(repository.text("show", f"{assignment.best}:{FILE}"))
        point = landscapes.mutate(parent, problem.seed, assignment.number)
        blob = repository.text("hash-object", "-w", "--stdin", stdin=landscapes.program(point).encode())
        with repository.index(assignment.best) as env:
            repository.run("update-index", "--cacheinfo", f"100644,{blob},{FILE}", env=env)
            return Proposal(landscapes.line(point), repository.text("write-tree", env=env))

    judge = Judge(coordinator.site, script.opened)
    loop.search(coordinator, propose, judge.judge)
    verification.verify(coordinator, judge.judge)
    coordinator.update_branch()
    result = _result_of(coordinator.series, project)
    shutil.rmtree(coordinator.series.directory)
    return Result(result.point, result.claimed_score, len(scores))


def run_command(folder: Path, problem: Problem) -> Result:
    """The evaluations are those that the ledger holds, which leaves out warm-up runs."""
    project = _project(folder, problem, "explore")
    return _result_of(Series(Path(project.referee("run")["directory"])), project)


@contextmanager
def mock_model(seed: int) -> Iterator[str]:
    """Yield the address of a chat API that answers with a mutation of the prompt's current program."""
    proposals = itertools.count(1)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            parent = landscapes.read(request["messages"][-1]["content"])
            child = landscapes.mutate(parent, seed, next(proposals))
            edit = f"<<<<<<< SEARCH\n{landscapes.line(parent)}\n=======\n{landscapes.line(child)}\n>>>>>>> REPLACE"
            body = json.dumps({"choices": [{"index": 0, "message": {"role": "assistant", "content": edit}}]}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def run_openevolve(folder: Path, problem: Problem, command: Path) -> Result:
    log = folder / "evaluations"
    shutil.copy(landscapes.__file__, folder)
    (folder / FILE).write_text(landscapes.program(LANDSCAPES[problem.landscape].start))
    (folder / "evaluator.py").write_text(EVALUATOR.format(log=str(log), name=problem.landscape))
    with mock_model(problem.seed) as address:
        model = {"api_base": address, "api_key": "none", "models": [{"name": "mock"}]}
        config = {"max_iterations": problem.proposals, "random_seed": problem.seed, "llm": model}
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        arguments = [command.absolute(), FILE, "evaluator.py", "--config", "config.yaml", "--output", "output"]
        subprocess.run(arguments, cwd=folder, env={"HOME": str(folder)}, check=True, capture_output=True)
    best = folder / "output/best"
    claimed = json.loads((best / "best_program_info.json").read_text())["metrics"]["combined_score"]
    return Result(landscapes.read((best / "best_program.py").read_text()), claimed, len(log.read_text().splitlines()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--openevolve", type=Path, help="its openevolve-run command")
    parser.add_argument("--tools", nargs="+", default=["openevolve", "greedy", "explore"])
    parser.add_argument("--landscapes", nargs="+", choices=LANDSCAPES, default=list(LANDSCAPES))
    parser.add_argument("--proposals", nargs="+", type=int, default=[20, 40])
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    tools = {
        "greedy": partial(run_loop, search="greedy"),
        "explore": partial(run_loop, search="explore"),
        "explore-command": run_command,
    }
    if options.openevolve:
        tools["openevolve"] = partial(run_openevolve, command=options.openevolve)
    if unknown := set(options.tools) - tools.keys():
        parser.error(f"cannot run {min(unknown)}. There are {', '.join(tools)}, and with --openevolve, openevolve")

    heading("landscape", "proposals", "tool", "true score", "standard error", "claimed", "evaluations", "seconds")
    with scratch() as root:
        for name, proposals, tool in itertools.product(options.landscapes, options.proposals, options.tools):
            results, began = [], time.monotonic()
            for seed in range(1, options.seeds + 1):
                folder = root / f"{name}-{proposals}-{tool}-{seed}"
                folder.mkdir()
                results.append(tools[tool](folder, Problem(name, proposals, seed)))
            seconds = (time.monotonic() - began) / options.seeds
            scores = [LANDSCAPES[name].true_score(result.point) for result in results]
            error = statistics.stdev(scores) / len(scores) ** 0.5 if len(scores) > 1 else float("nan")
            claimed = statistics.fmean(result.claimed_score for result in results)
            evaluations = statistics.fmean(result.evaluations for result in results)
            figures = (f"{figure:.3f}" for figure in (statistics.fmean(scores), error, claimed))
            row(name, proposals, tool, *figures, f"{evaluations:,.0f}", f"{seconds:.1f}")


if __name__ == "__main__":
    main()
