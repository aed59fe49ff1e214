"""Has a proposer write a harness. It works in a copy of its own, and no later proposer sees this conversation."""

import posixpath
import shlex
import shutil
import sys
from typing import Any

import yaml

from referee.configs.errors import SetupError
from referee.configs.units import decode
from referee.core import proposers
from referee.core.behaviour import injection
from referee.core.prepare import planted_faults
from referee.core.prepare.request import BENCH, CONFIG, PLANTS, UNFINISHED, UNSEEN, Harness, PrepareRequest, completed
from referee.core.system import progress
from referee.core.system.clock import Clock
from referee.core.system.git import LINK, SUBMODULE, Repository
from referee.core.system.home import remove
from referee.core.workspace.checkout import CheckoutSource
from referee.core.workspace.scratch_copy import Scratch
from referee.core.workspace.shell import Shell

KEYS = ("setup", "checks", "metric", "same_output", "same_behaviour", "service", "scope", "constraints")
"""Nothing else is taken from its config."""
_CONFINING_SCRIPT = f"""\
\"\"\"Runs a shell command so that it can write only under $TMPDIR, and has no network: confined.py COMMAND.\"\"\"

import sys

from {injection.PACKAGE}.self_confinement import run_command

run_command(sys.argv[1])
"""
_BRIEF = f"""\
# Write a benchmark

## Goal
{{goal}}

## Your task
Do not optimize anything. Write the harness by which others' changes toward this goal will be judged.
Work in the folder {{folder}}. Only {CONFIG} and the files in {BENCH}/ are taken from your copy.

- A benchmark in {BENCH}/ that runs for 0.2 to 2 s, mostly in the project's own code, on one thread.
  It draws realistic inputs from the whole number in $REFEREE_SEED, and uses each once, so that a cache gains nothing.
  It prints a digest of its results, and no times: the same for one seed, and another for another seed.
  It runs confined: with no network, and able to write only under $TMPDIR. So build in `setup`.
- A held-out benchmark like it in {UNSEEN}/, on inputs of another kind.
- Edge inputs, one to a file, in {BENCH}/inputs/, and a command that prints the project's result for one of them.
- Unless the code is Python, patches to it in {PLANTS}/, as `git diff` writes them: slower.patch makes
  the code that the goal is about do its work twice; wrong-1.patch and wrong-2.patch each change a result subtly.
- {CONFIG}, like this. Commands run in a fresh checkout, after `setup`, and must use that checkout's code.

````yaml
{{draft}}metric:
  command: COMMAND
  held_out: COMMAND
  name: wall_time
same_behaviour:
  command: COMMAND {{{{input}}}}
  inputs: {BENCH}/inputs
````

Nobody is there to answer questions. End with one line: "Hypothesis: " and what the benchmark measures.
"""


def build(job: PrepareRequest, number: int, earlier: Harness | None, faults: list[str]) -> Harness:
    repository, config = job.opened(), job.loaded({"metric": "true"}, job.proposer).config
    shell = Shell(config, repository, Clock(), job.site.owner)
    scratch = Scratch(CheckoutSource(repository, job.repository, [], None, (), False), shell, job.work / "scratch")
    start = (earlier and earlier.commit) or _with_samples(job, repository)
    draft = yaml.safe_dump({key: job.draft[key] for key in KEYS if key in job.draft}, sort_keys=False)
    brief = _BRIEF.format(goal=job.draft["goal"], folder=job.workdir or ".", draft=draft.removeprefix("{}\n"))
    if job.samples:
        brief += f"\n## Samples\n{BENCH}/samples/ has real inputs. Build both benchmarks from them, each from its own "
        brief += f"files or parts, and move those of the held-out one into {UNSEEN}/.\n"
    if faults:
        brief += "\n## Repair\nYour copy holds an earlier harness, which failed:\n"
        brief += "".join(f"- {fault}\n" for fault in faults)
    progress.step("writing a harness")
    request = proposers.ProposalRequest(
        number, start, lambda: brief, lambda: scratch.open(start), shell, config.proposer.timeout
    )
    proposal = proposers.make(config, job.work).propose(request)
    tree = proposal.tree or scratch.close()
    if proposal.failure or not tree:
        raise SetupError(f"No harness was written: {proposal.failure}.\n{proposal.output[-1500:]}".rstrip())
    remove(job.folder / BENCH)
    (job.folder / BENCH).mkdir()
    (job.folder / UNFINISHED).touch()
    given: Any = None
    for path, (mode, blob) in repository.files(tree).items():
        file = job.repository / path
        if file == job.folder / CONFIG:
            given = _parsed(repository.blob(blob))
        elif file.is_relative_to(job.folder / BENCH) and mode not in (LINK, SUBMODULE):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(repository.blob(blob))
            file.chmod(int(mode, 8) & 0o777)
    built = {key: given[key] for key in KEYS if key in given} if isinstance(given, dict) else {}
    if isinstance(built.get("metric"), dict) and not built.get("service"):  # a load test needs the network
        built["metric"] = _confined(job, built["metric"])
    commit = repository.commit(tree, job.baseline, "A harness")
    return Harness(config=completed(job, built), commit=commit, usage=proposal.usage)


def _with_samples(job: PrepareRequest, repository: Repository) -> str:
    folder = posixpath.join(job.workdir, BENCH, "samples")
    files = {f"{folder}/{number}-{path.name}": path.read_bytes() for number, path in enumerate(job.samples, 1)}
    return planted_faults.commit_with(repository, job.baseline, files) if files else job.baseline


def _confined(job: PrepareRequest, metric: dict[str, Any]) -> dict[str, Any]:
    """Puts the benchmark's commands behind a script that confines them, also when a user runs them by hand."""
    injection.install(job.folder / BENCH, injection.SELF_CONFINEMENT)
    (job.folder / BENCH / "confined.py").write_text(_CONFINING_SCRIPT)
    python = "python3" if shutil.which("python3") else shlex.quote(sys.executable)

    def wrapped(commands: Any) -> Any:
        if isinstance(commands, dict):
            return {name: wrapped(command) for name, command in commands.items()}
        return f"{python} -S {BENCH}/confined.py {shlex.quote(commands)}" if isinstance(commands, str) else commands

    return {key: wrapped(value) if key in ("command", "held_out") else value for key, value in metric.items()}


def _parsed(content: bytes) -> Any:
    """Returns None if it is no YAML, which the proof then reports as a config with no metric."""
    try:
        return yaml.safe_load(decode(content))
    except yaml.YAMLError:
        return None
