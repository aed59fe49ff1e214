"""The starter for a project of no known ecosystem, and the search for benchmarks in Makefiles and scripts."""

import re
import shlex

from referee.core.prepare.starters import hyperfine
from referee.core.prepare.starters.project import Benchmark, Project, Starter, make_starter, times_itself

_INTERPRETERS = {"sh": "bash", "py": "python3", "js": "node", "cjs": "node", "mjs": "node"}
_NOT_A_BUILD = ("bench", "test", "check", "install", "help", "clean")


def recognise(project: Project) -> Starter:
    targets = _make_targets(project)
    test = next((f"make -s {name}" for name in ("test", "check") if name in targets), None)
    default_target_builds = bool(targets) and not targets[0].startswith(_NOT_A_BUILD)
    return make_starter(
        "general",
        "a project",
        script_benchmarks(project),
        placeholder="bash bench.sh",
        test=test,
        usual_test="make test",
        make=default_target_builds,
    )


def script_benchmarks(project: Project) -> list[Benchmark]:
    """Find the make targets and scripts that are named like benchmarks."""
    benchmarks = []
    for target in _make_targets(project):
        if target.startswith("bench"):
            command = f"make -s {target}"
            benchmarks.append(hyperfine.quick_benchmark(command, _recipe(project, target), []) or Benchmark(command))
    for path in project.find(r"(bench[^/]*/(run|bench[^/]*)|bench[^/]*)\.(sh|py|[cm]?js)"):
        script = project.text(path)
        command = f"{_INTERPRETERS[path.rpartition('.')[2]]} {shlex.quote(path)}"
        with_hyperfine = hyperfine.quick_benchmark(command, script, [path])
        benchmarks.append(with_hyperfine or Benchmark(command, [path], suite=times_itself(script)))
    return benchmarks


def _recipe(project: Project, target: str) -> str:
    """Return a target's steps, one to a line. Its prerequisites count as a step, since it cannot run without them."""
    rule = re.search(rf"(?m)^{target}\s*:(.*)\n((?:\t.*\n?)*)", _makefile(project))
    if not rule:
        return ""
    prerequisites, commands = rule.groups()
    return prerequisites + re.sub(r"(?m)^\t@?", "\n", commands).replace("\\\n\n", " ")


def _makefile(project: Project) -> str:
    return "\n".join(map(project.text, ("GNUmakefile", "Makefile", "makefile")))


def _make_targets(project: Project) -> list[str]:
    return list(dict.fromkeys(re.findall(r"^([\w-]+)\s*:(?!=)", _makefile(project), re.M)))
