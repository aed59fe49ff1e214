"""A metric that is the build itself. Every run must then build from clean, since an up-to-date build does nothing."""

import itertools
import posixpath
import re
import shutil
from collections.abc import Callable, Iterator

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.evaluator import command_parsing

ReadScript = Callable[[list[str]], str | None]
"""Gives the text of the script that a simple command runs, if it runs one."""

_NO_TARGET = r"( (all|build|clean|-[jlCf] \S+|-\S+|\S+=\S+))*"
# For each tool, the arguments with which it builds and runs nothing.
_BUILDS = {
    "cargo": r"( [+-]\S+)* ((build|b|check|c|rustc|doc)( .*)?|(test|bench) .*--no-run.*)",
    "go": r" (build|install|vet)( .*)?",
    "make": _NO_TARGET,
    "ninja": _NO_TARGET,
    "cmake": r" --build(?!.* (--target|-t) (?!all\b)).*",
    "meson": r" compile( .*)?",
    "mvn": r"(?!.* (test|verify|exec:\S+)\b).* (compile|test-compile|package|install)( .*)?",
    "gradle": r"(?!.* (test|check|run|jmh)\b).* \S*(build|assemble\w*|classes|compile\w+|jar)( .*)?",
    "dotnet": r" (build|publish)( .*)?",
    "mix": r" compile( .*)?",
    "tsc": r".*",
    "turbo": r"( run)? build( .*)?",
    "nx": r".* (--target=)?build( .*)?",
    **dict.fromkeys(("next", "vite", "swift", "bazel"), r" build( .*)?"),
}
_ALIASES = {"gmake": "make", "mvnw": "mvn", "gradlew": "gradle", "bazelisk": "bazel"}
_CHORES = """
: [ awk bc cat cd cp date echo exit export expr fi mkdir nproc getconf printf pwd dirname rm set tail tee touch true
""".split()  # noqa: SIM905
_PREPARES = re.compile(r"cmake (?!--build).*|meson setup.*|configure.*|git clean.*|\S+ clean( .*)?")
_CLEANS = re.compile(
    r"\b(clean|rm|touch)\b|\bmake\b.* (-B|--always-make)\b|--force|--rerun-tasks|--no-incremental|:Rebuild|--prepare"
)
# Caches outside the checkout, by the program that keeps each, and the setting that passes it by.
_COMPILER_CACHES = {"go": 'GOCACHE="$TMPDIR/go"', "ccache": "CCACHE_DISABLE=1", "sccache": "SCCACHE_RECACHE=1"}
_OWN_CACHES = {
    "go": _COMPILER_CACHES["go"],
    "gradle": 'GRADLE_OPTS="$GRADLE_OPTS -Dorg.gradle.caching=false"',
    "turbo": "TURBO_FORCE=true",
    "nx": "NX_SKIP_NX_CACHE=true",
}
_FORCED = ("go", "turbo", "nx")
"""Without their caches, these tools build everything, whatever the checkout holds."""
_CALLS_COMPILERS = {"make": _COMPILER_CACHES, "ninja": _COMPILER_CACHES} | dict.fromkeys(
    ("cargo", "cmake", "meson"), ("ccache", "sccache")
)
_OPTION = re.compile(r"\S+ (-|\d+$)|(-[spcnSu]|--(?!ignore|show)[a-z-]+) ")
"""This matches two of hyperfine's arguments in a row, if the second is an option or an option's value."""
_IDLE = re.compile(
    r"\s*(g?make(\[\d+\])?: (Nothing to be done|.* is up to date|(Entering|Leaving) directory).*"
    r"|ninja: (no work to do|Entering directory).*|Finished .* target\(s\) in .*|\[ *\d+%\] Built target .*)?"
)
FIX = "Leave only the dependencies to `setup`, or start the command with a clean step."


def from_clean(config: Config, read_script: ReadScript) -> tuple[Config, bool]:
    """Makes each workload that is a build bypass the caches that outlive a run, and says whether there is one.

    Refuses a build that would be up to date anyway.
    """
    changed: dict[str, str | dict[str, str]] = {}
    for key, held_out in (("command", False), ("held_out", True)):
        workloads = config.metric.workloads(held_out)
        builds = {}
        for name, command in workloads.items():
            if uncached := _without_caches(command, config, read_script):
                builds[name] = uncached
        if builds:
            is_one_command = isinstance(getattr(config.metric, key), str)
            changed[key] = next(iter(builds.values())) if is_one_command else workloads | builds
    return config.model_copy(update={"metric": config.metric.model_copy(update=changed)}), bool(changed)


def _without_caches(command: str, config: Config, read_script: ReadScript) -> str | None:
    """Gives the command with its caches turned off, or None if it is anything but a build."""
    steps = list(_steps(command, read_script))
    builds = [step for step in steps if _is_build(step)]
    others = [step for step in steps if not (_is_build(step) or step[0] in (*_CHORES, "hyperfine"))]
    only_builds = all(_PREPARES.fullmatch(" ".join(step)) for step in others)
    if not builds or not only_builds or config.metric.regex or config.metric.path:
        return None
    if not _CLEANS.search("\n".join(" ".join(step) for step in steps)):
        _require_work(builds, steps, setup=list(_steps(config.setup or "", read_script)))
    tools = dict.fromkeys(step[0] for step in builds)
    settings = [_OWN_CACHES[tool] for tool in tools if tool in _OWN_CACHES]
    for tool in tools:
        settings += [_COMPILER_CACHES[cache] for cache in _CALLS_COMPILERS.get(tool, ()) if shutil.which(cache)]
    exported = " ".join(setting for setting in dict.fromkeys(settings) if setting not in command)
    return f"export {exported}; {command}" if exported else command


def _require_work(builds: list[list[str]], steps: list[list[str]], setup: list[list[str]]) -> None:
    for words in builds:
        problem = f"The metric times `{' '.join(words)}`, which would be up to date"
        if words[0] == "tsc" and not {"-b", "--build", "--incremental"} & {*words}:
            continue
        if any(step[0] == "hyperfine" for step in steps):
            raise SetupError(f"{problem} after hyperfine's first run. Give hyperfine --prepare, or leave it out.")
        if words[0] == "bazel":
            raise SetupError(f"{problem} after its first run. Start the command with `bazel clean`.")
        if words[0] not in _FORCED and _essence(words) in map(_essence, setup):
            raise SetupError(f"{problem}, since `setup` has already built it. {FIX}")


def _essence(words: list[str]) -> set[str]:
    """Leaves out the words that change only how fast or how loudly it builds."""
    idle = r"-j.*|--jobs.*|--parallel|\d+|\$.*|-[qsvB]|--(quiet|silent|verbose|offline|locked|frozen|no-daemon)|all"
    return {word for word in words if not re.fullmatch(idle, word)}


def _is_build(words: list[str]) -> bool:
    program, *arguments = words
    return program in _BUILDS and bool(re.fullmatch(_BUILDS[program], " ".join(["", *arguments])))


def _steps(command: str, read_script: ReadScript, depth: int = 0) -> Iterator[list[str]]:
    """Gives the simple commands that a command comes down to, each starting with its program's plain name."""
    command = re.sub(r"\$\(\([^\n]{0,200}?\)\)|\$\((nproc|getconf \w+)\)", "1", command)
    for substituted in re.findall(r'"[^"\n]{0,200}?\$\(([\w./-]+)', command):
        yield [posixpath.basename(substituted)]
    without_redirections = re.sub(r"\d?>&\d|(\d|&)?>>? *[\w./$-]+", "", command)
    for simple_command in command_parsing.simple_commands(without_redirections):
        words = _without_package_runner(command_parsing.unprefixed(simple_command))
        if not words:
            continue
        name = posixpath.basename(words[0])
        name = _ALIASES.get(name, name)
        if name == "hyperfine":
            yield from _hyperfine_steps(words, read_script, depth)
            continue
        script = read_script(words) if name not in _BUILDS and depth < 3 else None
        if script is None:
            yield [name, *words[1:]]
        else:
            yield from _steps(script, read_script, depth + 1)


def _without_package_runner(words: list[str]) -> list[str]:
    if words[:1] == ["npx"]:
        return command_parsing.unprefixed(words[1:]) or words
    if words[:2] in (["pnpm", "exec"], ["yarn", "exec"]):
        return command_parsing.unprefixed(words[2:]) or words
    return words


def _hyperfine_steps(words: list[str], read_script: ReadScript, depth: int) -> Iterator[list[str]]:
    """Gives hyperfine with its options, and then the steps of the commands that it times."""
    options = ["--prepare" if word == "-p" else word for word in words[1:] if word.startswith("-")]
    yield ["hyperfine", *options]
    for previous, word in itertools.pairwise(words):
        if not _OPTION.match(f"{previous} {word}"):
            yield from _steps(word, read_script, depth)


def did_nothing(output: str) -> bool:
    """Whether the whole output is a build tool's way of saying that there was nothing to build."""
    lines = output.strip().splitlines()
    return any(" directory" not in line for line in lines) and all(map(_IDLE.fullmatch, lines))
