"""A metric that is the build itself. Every run must then build from clean, since an up-to-date build does nothing."""

import itertools
import posixpath
import re
import shutil
from collections.abc import Callable, Iterator

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.evaluator import command_parsing

Inner = Callable[[list[str]], str | None]
"""The text of the script that a simple command runs, if it runs one."""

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
"""Without its cache, each builds all, whatever the checkout holds."""
_CALLS_COMPILERS = {"make": _COMPILER_CACHES, "ninja": _COMPILER_CACHES} | dict.fromkeys(
    ("cargo", "cmake", "meson"), ("ccache", "sccache")
)
_OPTION = re.compile(r"\S+ (-|\d+$)|(-[spcnSu]|--(?!ignore|show)[a-z-]+) ")
"""Of two of hyperfine's arguments in a row, the second is an option or an option's value."""
_IDLE = re.compile(
    r"\s*(g?make(\[\d+\])?: (Nothing to be done|.* is up to date|(Entering|Leaving) directory).*"
    r"|ninja: (no work to do|Entering directory).*|Finished .* target\(s\) in .*|\[ *\d+%\] Built target .*)?"
)
FIX = "Leave only the dependencies to `setup`, or start the command with a clean step."


def from_clean(config: Config, inner: Inner) -> tuple[Config, bool]:
    """Whether a workload is a build, and the config with such commands made to pass by the caches that outlive a run.

    Refuses what would be up to date anyway.
    """
    changed: dict[str, str | dict[str, str]] = {}
    for key, held_out in (("command", False), ("held_out", True)):
        workloads = config.metric.workloads(held_out)
        if cleaned := {name: new for name, each in workloads.items() if (new := _from_clean(each, config, inner))}:
            single = isinstance(getattr(config.metric, key), str)
            changed[key] = next(iter(cleaned.values())) if single else workloads | cleaned
    return config.model_copy(update={"metric": config.metric.model_copy(update=changed)}), bool(changed)


def _from_clean(command: str, config: Config, inner: Inner) -> str | None:
    steps = list(_steps(command, inner))
    builds = [words for words in steps if _is_build(words)]
    rest = [words for words in steps if not (_is_build(words) or words[0] in (*_CHORES, "hyperfine"))]
    metric = config.metric
    if not builds or metric.regex or metric.path or not all(_PREPARES.fullmatch(" ".join(each)) for each in rest):
        return None
    if not _CLEANS.search("\n".join(map(" ".join, steps))):
        _require_work(builds, steps, list(_steps(config.setup or "", inner)))
    tools = dict.fromkeys(words[0] for words in builds)
    compilers = [each for tool in tools for each in _CALLS_COMPILERS.get(tool, ()) if shutil.which(each)]
    settings = [*(_OWN_CACHES[tool] for tool in tools if tool in _OWN_CACHES), *map(_COMPILER_CACHES.get, compilers)]
    exported = " ".join(each for each in dict.fromkeys(settings) if each and each not in command)
    return f"export {exported}; {command}" if exported else command


def _require_work(builds: list[list[str]], steps: list[list[str]], setup: list[list[str]]) -> None:
    for words in builds:
        problem = f"The metric times `{' '.join(words)}`, which would be up to date"
        if words[0] == "tsc" and not {"-b", "--build", "--incremental"} & {*words}:
            continue
        if any(each[0] == "hyperfine" for each in steps):
            raise SetupError(f"{problem} after hyperfine's first run. Give hyperfine --prepare, or leave it out.")
        if words[0] == "bazel":
            raise SetupError(f"{problem} after its first run. Start the command with `bazel clean`.")
        if words[0] not in _FORCED and _essence(words) in map(_essence, setup):
            raise SetupError(f"{problem}, since `setup` has already built it. {FIX}")


def _essence(words: list[str]) -> set[str]:
    """Without what only changes how fast or how loudly it builds."""
    idle = r"-j.*|--jobs.*|--parallel|\d+|\$.*|-[qsvB]|--(quiet|silent|verbose|offline|locked|frozen|no-daemon)|all"
    return {word for word in words if not re.fullmatch(idle, word)}


def _is_build(words: list[str]) -> bool:
    return words[0] in _BUILDS and bool(re.fullmatch(_BUILDS[words[0]], "".join(f" {each}" for each in words[1:])))


def _steps(command: str, inner: Inner, depth: int = 0) -> Iterator[list[str]]:
    """The simple commands that it comes down to, each starting with its program's plain name."""
    command = re.sub(r"\$\(\([^\n]{0,200}?\)\)|\$\((nproc|getconf \w+)\)", "1", command)
    yield from ([posixpath.basename(name)] for name in re.findall(r'"[^"\n]{0,200}?\$\(([\w./-]+)', command))
    for words in command_parsing.simple_commands(re.sub(r"\d?>&\d|(\d|&)?>>? *[\w./$-]+", "", command)):
        if not (words := command_parsing.unprefixed(words)):
            continue
        if words[0] == "npx" or (words[0] in ("pnpm", "yarn") and words[1:2] == ["exec"]):
            words = command_parsing.unprefixed(words[1 if words[0] == "npx" else 2 :]) or words
        name = posixpath.basename(words[0])
        name = _ALIASES.get(name, name)
        if name == "hyperfine":
            yield [name, *(each for each in words[1:] if each.startswith("-")), *["--prepare"] * ("-p" in words)]
            timed = (each for before, each in itertools.pairwise(words) if not _OPTION.match(f"{before} {each}"))
            yield from (found for each in timed for found in _steps(each, inner, depth))
        elif name not in _BUILDS and depth < 3 and (text := inner(words)) is not None:
            yield from _steps(text, inner, depth + 1)
        else:
            yield [name, *words[1:]]


def did_nothing(output: str) -> bool:
    """Whether all of it is a build tool's way of saying that there was nothing to build."""
    lines = output.strip().splitlines()
    return any(" directory" not in line for line in lines) and all(map(_IDLE.fullmatch, lines))
