"""A build with sanitizers, made by the user's own `setup` with a shim in front of every C and C++ compiler.

It is confined like everything that Referee invents. That also keeps it out of shared environments and caches, where a
timed build could pick it up.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass

from referee.core.behaviour import line_coverage
from referee.core.behaviour.calls import Call, isolated, key
from referee.core.behaviour.changed_code import Lines
from referee.core.behaviour.command_replayer import run_on_input
from referee.core.behaviour.line_coverage import LineCoverage
from referee.core.behaviour.python_replayer import PythonReplayer
from referee.core.behaviour.replayer import Version, confined_without_secrets
from referee.core.guards import sanitizer_reports
from referee.core.guards.context import GuardContext
from referee.core.guards.sanitizer_reports import SanitizerReport
from referee.core.model.text import tail
from referee.core.model.verdicts import Discard
from referee.core.system.processes import Outcome, describe_exit
from referee.core.workspace.compiler_shims import CompilerCall, CompilerShims, ask, is_clang
from referee.core.workspace.shell import Place

SANITIZE = "-g -O1 -fsanitize=address,undefined"
_FLAGS = f"{SANITIZE} -fsanitize-recover=address,undefined -fno-omit-frame-pointer -fno-lto -U_FORTIFY_SOURCE -w"
_GCC_FLAGS = "--coverage -fno-early-inlining"
# With both runtimes shared, GCC's UndefinedBehaviorSanitizer ignores log_path, and a test runner may swallow stderr.
_STATIC_UBSAN = "-static-libubsan -Wl,--exclude-libs,libubsan.a"
_DROP_CONFLICTING_FLAGS = """\
for argument do
    shift
    case $argument in
        -static | -static-pie | -s | -Wl,-s | -fprofile-use* | -fprofile-generate* | -fsanitize=*) ;;
        *) set -- "$@" "$argument" ;;
    esac
done"""
_NEEDS_PRELOAD = re.compile(rb"ASan runtime does not come first|undefined symbol: __[au]b?san")
_LEAK_CHECK_FAILED = "LeakSanitizer has encountered a fatal error"
_ENDED_EARLY = re.compile(
    r"Shadow memory range interleaves|ReserveShadowMemoryRange|Sanitizer:? CHECK failed|==ABORTING|DEADLYSIGNAL"
)
LARGEST_LOG = 1_000_000


class CannotBuild(Exception):
    """The message says why there is no build with sanitizers."""

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.output = output


@dataclass(frozen=True)
class SanitizedRun:
    reports: list[SanitizerReport]
    has_finished: bool
    """It was not stopped at a limit, did not crash, and the sanitizers' runtime did not fail."""
    has_succeeded: bool


class SanitizedBuild:
    """One commit, built in a checkout that nothing is ever timed in."""

    def __init__(self, context: GuardContext, commit: str, place: Place, stack: ExitStack) -> None:
        self.context, self.commit, self._stack = context, commit, stack
        self._logs = place.temporary / "sanitizers"
        self._logs.mkdir()
        self._shims = CompilerShims(place.temporary, place.env)
        self._compilers = self._shims.compilers
        for name, compiler in self._compilers.items():
            edit_arguments = f'{_DROP_CONFLICTING_FLAGS}\nset -- "$@" {_flags(compiler)}'
            self._shims.write(name, compiler, edit_arguments, "LD_PRELOAD=")
        self._place = place.with_env(self._build_variables(place))
        self._preloaded = ""
        self._python: PythonReplayer | None = None
        self.detects_leaks = True

    @classmethod
    @contextmanager
    def of(cls, context: GuardContext, version: Version) -> Iterator["SanitizedBuild"]:
        name = "sanitized-baseline" if version is context.baseline else "sanitized-candidate"
        with context.untimed_place(version.commit, name) as place, ExitStack() as stack:
            build = cls(context, version.commit, place, stack)
            build._set_up()
            yield build

    def _build_variables(self, place: Place) -> dict[str, str]:
        caches = place.temporary / "caches"
        variables = self._shims.variables()
        for name in ("XDG_CACHE_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache"):
            variables[name] = str(caches / name)
        return variables

    def _set_up(self) -> None:
        setup = self.context.config.setup
        if not setup:
            return
        place = _confined_for_user(self._sanitizing(leaks=False, options=":verify_asan_link_order=0"))
        outcome = place.run(setup, min(place.shell.run_timeout * 3, self.context.time_left() / 4))
        if not outcome.ok:
            raise CannotBuild(f"`{setup}` {describe_exit(outcome)}", tail(outcome.stdout, outcome.stderr, limit=1500))
        self._take_logs()
        self.forget_coverage()
        if self._is_loaded_by_another_program():
            self._preload()

    def compiler_calls(self) -> list[CompilerCall]:
        return [call for call in self._shims.calls() if call.sources or call.linked_file]

    def _is_loaded_by_another_program(self) -> bool:
        calls = self.compiler_calls()
        libraries = [call.linked_file for call in calls if "-shared" in call.arguments]
        has_program = any(call.linked_file and "-shared" not in call.arguments for call in calls)
        has_plug_in = any(library and not library.name.startswith("lib") for library in libraries)
        return bool(libraries) and (has_plug_in or not has_program)

    def _preload(self) -> None:
        """An interpreter needs the runtime before it loads an extension. Its own leaks would drown any other."""
        calls = self.compiler_calls()
        if not calls:
            return
        compiler = self._compilers[calls[0].compiler]
        runtime = f"libclang_rt.asan-{os.uname().machine}.so" if is_clang(compiler) else "libasan.so"
        # The runtime looks for C++'s way to throw when it starts, before any extension has brought that in.
        files = (ask(compiler, f"-print-file-name={name}") for name in (runtime, "libstdc++.so"))
        self._preloaded = " ".join(filter(os.path.isabs, files))
        self.detects_leaks = False

    def _sanitizing(self, *, leaks: bool, options: str = "") -> Place:
        """A report must not end the program or change its status, so that one known fault hides no other."""
        address = f"log_path='{self._logs}/address':halt_on_error=0:exitcode=0:allocator_may_return_null=1"
        variables = {
            "ASAN_OPTIONS": f"{address}:detect_odr_violation=0:detect_leaks={int(leaks)}{options}",
            "UBSAN_OPTIONS": f"log_path='{self._logs}/undefined':print_stacktrace=1",
            "LSAN_OPTIONS": "",
        }
        if self._preloaded:
            variables |= {"LD_PRELOAD": self._preloaded, "PYTHONMALLOC": "malloc"}
        return self._place.with_env(variables)

    def run(self, subject: Call | str, *, every_leak: bool = False) -> SanitizedRun:
        """Runs an input, or one of the user's commands.

        A stale pointer on the stack can hide a leak. With `every_leak`, the stack is not searched for pointers.
        """
        place = self._sanitizing(leaks=self.detects_leaks)
        if every_leak:
            place = place.with_env({"LSAN_OPTIONS": "use_stacks=0:use_registers=0"})
        if isinstance(subject, dict) and self.context.corpus.python:
            return self._replay(subject)
        outcome = self._execute(place, subject)
        log = f"{self._take_logs()}\n{outcome.stderr[:LARGEST_LOG].decode(errors='replace')}"
        if self.detects_leaks and _LEAK_CHECK_FAILED in log:
            self.detects_leaks = False
            return self.run(subject)
        if not self._preloaded and _NEEDS_PRELOAD.search(outcome.stderr + outcome.stdout):
            self._preload()
            if self._preloaded:
                return self.run(subject)
        has_finished = not outcome.stopped and not _ENDED_EARLY.search(log)
        return SanitizedRun(list(sanitizer_reports.parse(log, place.folder)), has_finished, has_finished and outcome.ok)

    def _execute(self, place: Place, subject: Call | str) -> Outcome:
        if isinstance(subject, str):
            timeout = min(place.shell.run_timeout, self.context.time_left() / 10)
            return _confined_for_user(place).run(subject, timeout)
        if self.context.corpus.unconfined and key(subject) in self.context.corpus.unconfined:
            return run_on_input(_confined_for_user(place), subject)
        return run_on_input(confined_without_secrets(place), subject)

    def _replay(self, call: Call) -> SanitizedRun:
        corpus = self.context.corpus
        assert corpus.python
        if self._python is None:
            self._preload()
            version = Version(self.commit, lambda: nullcontext(self._sanitizing(leaks=False)))
            self._python = self._stack.enter_context(PythonReplayer(version, corpus.python, dict(corpus.fields)))
        try:
            outcomes = self._python.replay(isolated([call]))
        except Discard as discard:
            raise CannotBuild(discard.detail, discard.output) from None
        reports = list(sanitizer_reports.parse(self._take_logs(), self._place.folder))
        has_finished = bool(outcomes) and not outcomes[0].problem
        return SanitizedRun(reports, has_finished, has_finished)

    def _take_logs(self) -> str:
        texts = []
        for file in sorted(self._logs.iterdir()):
            with suppress(OSError):
                if file.is_file():
                    with file.open(errors="replace") as opened:
                        texts.append(opened.read(LARGEST_LOG))
                file.unlink()
        return "\n".join(texts)

    def coverage(self, lines: Lines) -> LineCoverage:
        """Tells which of these lines have run. Only GCC's gcov gives its answer in a form to rely on."""
        compilers = {self._compilers[call.compiler] for call in self.compiler_calls()}
        for compiler in sorted(compilers):
            versioned = f"gcov-{ask(compiler, '-dumpversion')}"
            gcov = shutil.which(versioned) or shutil.which("gcov")
            if gcov and not is_clang(compiler):
                return line_coverage.from_gcov(self._place.confined(), gcov, lines)
        return {}

    def forget_coverage(self) -> None:
        for counts in line_coverage.files_of_build(self._place, "*.gcda"):
            counts.unlink()

    def shell_recipe(self) -> list[str]:
        """Gives commands that make such a build by hand."""
        names = " ".join(sorted({call.compiler for call in self.compiler_calls()}))
        lines = [
            f"shims=$(mktemp -d); for name in {names}; do",
            rf"""  printf '#!/bin/sh\nexec %s "$@" {SANITIZE}\n' "$(command -v $name)" > $shims/$name""",
            "done; chmod +x $shims/*; PATH=$shims:$PATH",
            *filter(None, [self.context.config.setup]),
        ]
        if self._preloaded:
            lines.append(f"export LD_PRELOAD='{self._preloaded}' ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc")
        return lines


def _confined_for_user(place: Place) -> Place:
    """The user's own commands may build, and may use the network unless the user's sandbox forbids it."""
    sandbox = place.shell.sandbox_mounts
    return place.confined("metadata") if sandbox and not sandbox.network else place.confined("metadata", "network")


def _flags(compiler: str) -> str:
    if is_clang(compiler):
        return _FLAGS
    has_static_runtime = os.path.isabs(ask(compiler, "-print-file-name=libubsan.a"))
    return f"{_FLAGS} {_GCC_FLAGS} {_STATIC_UBSAN}" if has_static_runtime else f"{_FLAGS} {_GCC_FLAGS}"
