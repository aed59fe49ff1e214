"""The `native` guard: is C and C++ code as clean under the sanitizers as the baseline's, and built as safely?"""

import math
import posixpath
import re
import shlex
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property

from referee.configs.behaviour import GuardAction, GuardName
from referee.core.behaviour import line_coverage, shrinking
from referee.core.behaviour.call_text import CallScript, call_text, runnable, shortened
from referee.core.behaviour.calls import Call
from referee.core.behaviour.line_coverage import LineCoverage
from referee.core.guards import compiler_flags, native_inputs
from referee.core.guards.context import GuardContext
from referee.core.guards.guard import failed, passed, skipped, warned
from referee.core.guards.sanitized_build import CannotBuild, SanitizedBuild
from referee.core.guards.sanitizer_reports import MEMORY_ERROR, SanitizerReport
from referee.core.model.behaviour import BehaviourEvidence, GuardResult
from referee.core.model.text import counted, listed
from referee.core.workspace.compiler_shims import HEADER_SUFFIXES, SOURCE_SUFFIXES

COMPARED_TIME, INVENTED_TIME, SHRINKING_TIME = 3.0, 3.0, 3.0
REPEATS = 3
LONGEST_EXAMPLE = 6000
_NATIVE_SUFFIXES = (*SOURCE_SUFFIXES, *HEADER_SUFFIXES, ".pyx", ".pxd")
_OTHER_LANGUAGE = re.compile(r".*\.(pyi?|[cm]?[jt]sx?|rs|go|java|kt|cs|rb|php|exs?|lua|sql|css|html|md|rst)")
_BUILD_SCRIPT = re.compile(r"(?i)setup|build|conanfile|extconf|configure")


class NativeGuard:
    name: GuardName = "native"
    default: GuardAction = "reject"
    question = (
        "Is C and C++ code free of new memory errors, leaks and undefined behaviour under the sanitizers, and built "
        "without new flags that change float semantics or portability?"
    )

    def skip_reason(self, context: GuardContext) -> str | None:
        if _changed_native_files(context):
            return None
        if not any(path.endswith(_NATIVE_SUFFIXES) for path in context.repository.files(context.candidate.commit)):
            return "the project has no C or C++"
        return None if _may_change_flags(context) else "the change touches no C, C++ or build file"

    def check(self, context: GuardContext) -> GuardResult:
        with ExitStack() as stack:
            examination = _Examination(context, stack)
            try:
                if failure := examination.run():
                    return failure
            except CannotBuild as cause:
                examination.warn(f"it was not checked, since the build with sanitizers failed: {cause}", cause.output)
            return examination.result()


def _changed_native_files(context: GuardContext) -> list[str]:
    return [path for path in context.change.paths if path.endswith(_NATIVE_SUFFIXES)]


def _may_change_flags(context: GuardContext) -> bool:
    """Any file may hold a build's flags, unless it is code that no build is written in."""
    return any(
        _BUILD_SCRIPT.search(posixpath.basename(path)) or not _OTHER_LANGUAGE.fullmatch(path)
        for path in context.change.paths
        if not path.endswith(_NATIVE_SUFFIXES)
    )


class _Examination:
    def __init__(self, context: GuardContext, stack: ExitStack) -> None:
        self.context, self.stack = context, stack
        self.changed_files = _changed_native_files(context)
        self.changed_lines = {path: context.change.added.get(path, []) for path in self.changed_files}
        self.warnings: dict[str, GuardResult] = {}
        self.inputs = self.commands = self.shared_faults = 0
        self.failing_commands: list[str] = []
        self.is_unbuilt = self.has_coverage = False

    @cached_property
    def candidate(self) -> SanitizedBuild:
        return self.stack.enter_context(SanitizedBuild.of(self.context, self.context.candidate))

    @cached_property
    def baseline(self) -> SanitizedBuild:
        """This is built only once there is something to compare with it."""
        return self.stack.enter_context(SanitizedBuild.of(self.context, self.context.baseline))

    def warn(self, detail: str, example: str = "", topic: str = "") -> None:
        self.warnings.setdefault(topic or detail, warned(detail, example))

    def run(self) -> GuardResult | None:
        """The inputs come first, since a check may clean the build away. Only what has an oracle counts as coverage."""
        context, config = self.context, self.context.config
        self._warn_of_directives()
        build = self.candidate
        by_inputs: LineCoverage = {}
        if config.same_behaviour:
            if failure := self._try_inputs(native_inputs.compared(context), context.seconds(COMPARED_TIME)):
                return failure
            by_inputs = build.coverage(self.changed_lines)
            if failure := self._try_inputs(native_inputs.invented(context), context.seconds(INVENTED_TIME)):
                return failure
        benchmark = [] if config.service else list(config.metric.workloads().values())
        checks = list(config.checks)
        if config.same_behaviour and config.same_behaviour.record:
            checks.append(config.same_behaviour.record)
        by_any = build.coverage(self.changed_lines)
        build.forget_coverage()
        if failure := self._try_commands([*checks, *benchmark] if config.same_output else checks):
            return failure
        by_checks = build.coverage(self.changed_lines)
        if not config.same_output and (failure := self._try_commands(benchmark)):
            return failure
        self.is_unbuilt = not build.compiler_calls()
        if not self.is_unbuilt:
            self._warn_of_flags()
            self._warn_of_gaps(line_coverage.merged(by_any, by_checks, build.coverage(self.changed_lines)))
            self._record_coverage(by_inputs, line_coverage.merged(by_inputs, by_checks))
        elif self.changed_files:
            self.warn("it was not checked, since the build calls no compiler through the PATH, CC or CXX")
        return None

    def result(self) -> GuardResult:
        if self.warnings:
            results = self.warnings.values()
            examples = "\n\n".join(result.example for result in results if result.example)
            return warned("; ".join(result.detail for result in results), examples)
        if self.is_unbuilt:
            return skipped("the build compiles no C or C++")
        detail = (
            "nothing new from the address and undefined-behaviour sanitizers, "
            f"on {counted(self.inputs, 'input')} and {counted(self.commands, 'command')}"
        )
        if self.shared_faults:
            detail += f"; the baseline has a fault of its own on {self.shared_faults:,} of them"
        if not self.candidate.detects_leaks:
            detail += "; leaks could not be looked for"
        if self.changed_files and not self.has_coverage:
            detail += "; it is not known whether the changed lines ran"
        if self.failing_commands:
            detail += f"; in that build, {listed(self.failing_commands)} did not succeed"
        return passed(detail)

    def _try_inputs(self, calls: Iterable[Call], seconds: float) -> GuardResult | None:
        """A busy machine gets longer for the first few, which are the likeliest to show a fault."""
        began = time.monotonic()
        for number, call in enumerate(calls):
            allowed = seconds * (4 if number < native_inputs.LIKELIEST else 1)
            if number and time.monotonic() - began > allowed:
                break
            run = self.candidate.run(call)
            self.inputs += run.has_finished
            if failure := self._judge(call, run.reports):
                return failure
        return None

    def _try_commands(self, commands: list[str]) -> GuardResult | None:
        for command in dict.fromkeys(commands):
            run = self.candidate.run(command)
            if run.has_succeeded:
                self.commands += 1
            else:
                self.failing_commands.append(f"`{command}`")
            if failure := self._judge(command, run.reports):
                return failure
        return None

    def _judge(self, subject: Call | str, reports: list[SanitizerReport]) -> GuardResult | None:
        """Fails for a kind of report that the candidate gives every time on this input, and the baseline never."""
        if not reports:
            return None
        reports = sorted(reports, key=lambda report: -report.severity)
        try:
            old = self.baseline.run(subject, every_leak=True)
        except CannotBuild as cause:
            raise CannotBuild(f"for the baseline, {cause}. The candidate has {reports[0].headline}") from None
        old_kinds = {report.kind for report in old.reports}
        report = next((report for report in reports if report.kind not in old_kinds), None)
        if report is None:
            self.shared_faults += 1
            self._warn_of_more_faults(subject, reports, old.reports)
        elif old.has_finished and self._is_confirmed(subject, report.kind):
            return failed(*self._shown(*self._shrunk(subject, report)))
        else:
            detail, example = self._shown(subject, report)
            self.warn(f"{detail}, which could not be confirmed as new", example, "unconfirmed")
        return None

    def _is_confirmed(self, subject: Call | str, kind: str) -> bool:
        repeats = REPEATS if isinstance(subject, dict) else 1
        return all(self._new_report(subject, kind) for _ in range(repeats))

    def _new_report(self, subject: Call | str, kind: str) -> SanitizerReport | None:
        report = next((report for report in self.candidate.run(subject).reports if report.kind == kind), None)
        if report is None:
            return None
        old = self.baseline.run(subject, every_leak=True)
        return report if old.has_finished and all(other.kind != kind for other in old.reports) else None

    def _shrunk(self, subject: Call | str, report: SanitizerReport) -> tuple[Call | str, SanitizerReport]:
        if isinstance(subject, str):
            return subject, report
        deadline = time.monotonic() + self.context.seconds(SHRINKING_TIME)

        def first_with_report(calls: list[Call]) -> Call | None:
            """Each try is a process, so only a spread of the sizes on offer is tried."""
            for call in calls[:: math.ceil(len(calls) / 16)]:
                if time.monotonic() < deadline and self._new_report(call, report.kind):
                    return call
            return None

        smaller = shrinking.shrunk(subject, first_with_report)
        again = self._new_report(smaller, MEMORY_ERROR) or self._new_report(smaller, report.kind)
        return (smaller, again) if again else (subject, report)

    def _warn_of_more_faults(self, subject: Call | str, new: list[SanitizerReport], old: list[SanitizerReport]) -> None:
        """Where the baseline has such a fault too, a further one may be that same fault in rewritten code."""
        changed = {(posixpath.basename(path), line) for path, lines in self.changed_lines.items() for line in lines}
        for report in new:
            places = [{other.frames[:1] for other in reports if other.kind == report.kind} for reports in (old, new)]
            if len(places[1]) > len(places[0]) and not changed.isdisjoint(report.frames[:2]):
                detail, example = self._shown(subject, report)
                self.warn(f"{detail}, in a changed line; the baseline has fewer such faults", example, "more faults")

    def _shown(self, subject: Call | str, report: SanitizerReport) -> tuple[str, str]:
        where = f"in `{subject}`" if isinstance(subject, str) else f"on {shortened(call_text(subject), 100)}"
        lines = ["# In a new clone of the candidate:", *self.candidate.shell_recipe(), *_shell_lines(subject)]
        lines += (f"# {line}" for line in report.excerpt.splitlines())
        return f"{report.headline}, {where}", "\n".join(lines)

    def _warn_of_directives(self) -> None:
        repository = self.context.repository
        sources = []
        for version in (self.context.parent or self.context.baseline, self.context.candidate):
            files = repository.files(version.commit)
            blobs = (repository.blob(files[path][1]) for path in self.changed_files if path in files)
            sources.append(b"\n".join(blobs).decode(errors="replace"))
        for directive in compiler_flags.new_directives(*sources):
            self.warn(directive)

    def _warn_of_flags(self) -> None:
        if not _may_change_flags(self.context):
            return
        if not self.baseline.compiler_calls():  # it is the commands that compile
            for command in (*self.context.config.checks, *self.context.config.metric.workloads().values()):
                self.baseline.run(command)
        old, new = (compiler_flags.flags_by_source(build.compiler_calls()) for build in (self.baseline, self.candidate))
        for change in compiler_flags.changed_flags(old, new):
            self.warn(change)

    def _warn_of_gaps(self, coverage: LineCoverage) -> None:
        """What the sanitizers did not see run, they did not find clean."""
        compiled = compiler_flags.flags_by_source(self.candidate.compiler_calls())
        self.has_coverage = bool(coverage)
        watched = {path for path, _ in coverage}
        present = [path for path in self.changed_files if path in self.context.change.added and path not in watched]
        sources = [path for path in present if path.endswith(SOURCE_SUFFIXES)]
        missing = [path for path in sources if posixpath.basename(path) not in compiled]
        if missing:
            self.warn(f"the build with sanitizers did not compile {listed(missing)}")
        if not self.inputs and not self.commands:
            self.warn("it was not checked, since nothing ran to its end in the build with sanitizers")
        elif coverage and not any(coverage.values()):
            self.warn("nothing executed the changed lines in the build with sanitizers", topic="not reached")

    def _record_coverage(self, by_inputs: LineCoverage, by_inputs_and_checks: LineCoverage) -> None:
        if not by_inputs_and_checks:
            return
        context = self.context
        evidence = context.evidence or BehaviourEvidence()
        unexecuted = (evidence.unexecuted or {}) | line_coverage.unexecuted(by_inputs_and_checks)
        update: dict[str, object] = {"unexecuted": unexecuted, "checks_watched": evidence.unexecuted is None}
        # A replay's worker is killed before it can write its counts, so only a command's inputs can be told apart.
        is_unreached = by_inputs and not any(by_inputs.values()) and not context.corpus.python
        if is_unreached and not evidence.reaching:
            update["reaching"] = 0
            self.warn("no compared input reaches the changed C or C++", topic="not reached")
        context.evidence = evidence.model_copy(update=update)


def _shell_lines(subject: Call | str) -> Iterator[str]:
    if isinstance(subject, str):
        yield subject
        return
    step = subject["steps"][0]
    if "command" not in step:
        script = CallScript.of(subject)
        yield f"python -c {shlex.quote(shortened(runnable(subject, [*script.setup, script.last]), LONGEST_EXAMPLE))}"
        return
    content = step["args"][0]
    data = content.encode(errors="replace") if isinstance(content, str) else content["bytes"].encode("latin-1")
    escaped = re.sub(rb"[^ -&(-\[\]-~]", lambda byte: b"\\0%03o" % byte[0][0], data).decode()
    file = shlex.quote(f"sanitizer-input{posixpath.splitext(subject['name'])[1]}")
    yield f"printf %b '{shortened(escaped, LONGEST_EXAMPLE)}' > {file}"
    yield step["command"].replace("{input}", file) if "{input}" in step["command"] else f"({step['command']}) < {file}"


GUARD = NativeGuard()
