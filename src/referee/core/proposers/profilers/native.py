"""Profiles compiled code: with perf, or with callgrind where perf is missing or may not run."""

import os
import re
import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from referee.core.model.profile import Profile
from referee.core.proposers.profilers import go, stacks
from referee.core.proposers.profilers.session import Session, in_shell
from referee.core.proposers.profilers.stacks import Frame, Sample

SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".rs", ".go", ".zig", ".f", ".f90", ".pyx")
PERF_RATE = 499
MOST_PERF_DATA = "100M"
"""Each sample copies the top of the stack, so this is about 20 s of CPU time."""
CALLGRIND_SECONDS = 20.0
"""Code runs some 50 times slower under callgrind. After this long the program is stopped, and its counts are used."""
LARGEST_OUTPUT = 100_000_000
_NO_LINES = "Build with debugging information (-g, or `debug = true` in Cargo's profile) to see lines."
# The cpu-clock event also exists in a virtual machine, and user space needs no privilege at perf_event_paranoid 2.
_PERF_RECORD = f"perf record --quiet --no-buildid --no-buildid-cache -e cpu-clock:u -F {PERF_RATE}"
_PERF_FRAME = re.compile(
    r"\t *(?P<address>[0-9a-f]+) (?P<function>.+?)(?: \((?P<program>[/\[].*|inlined)\))?\n(?:  (?P<place>.*))?"
)
_ONE_PROGRAM = re.compile(r"[\w.-]*/[\w./-]+( [\w ./=:,+-]*)?")
_SOURCE_PLACE = re.compile(r"(?P<file>.+):(?P<line>[1-9]\d{0,8})(?: \(.*\))?")
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")


def profile(session: Session) -> Profile | None:
    """Neither tool writes its data when it is killed, as a service is."""
    if session.has_service or go.is_go_test(session):
        return None
    if session.place.run(f"{_PERF_RECORD} -o - true > /dev/null").ok:
        return _by_perf(session)
    if session.place.run("valgrind --version").ok:
        samples = session.sample_once(partial(_with_callgrind, session), partial(_read_callgrind, session))
        return _summarize("callgrind, which counts instructions", samples, session, has_stacks=False)
    return None


def _by_perf(session: Session) -> Profile | None:
    """In a process that another one started, perf loses the callers of library code about every other time.

    It then takes the parent's copy of the library for the child's. Runs in which that did not happen are preferred.
    """
    with_callers: list[Sample] = []

    def read(folder: Path) -> list[Sample]:
        paragraphs = stacks.read_start(folder / "perf.txt", LARGEST_OUTPUT).split("\n\n")
        stacks_seen = [matches for text in paragraphs if (matches := list(_PERF_FRAME.finditer(f"{text}\n")))]
        samples = [_perf_sample(session, matches) for matches in stacks_seen]
        without_caller = [matches for matches in stacks_seen if matches[0]["address"] == matches[-1]["address"]]
        if len(without_caller) < 0.1 * len(samples):
            with_callers.extend(samples)
        return samples

    every_sample = session.sample(partial(_with_perf, session), read)
    if with_callers:
        return _summarize("perf", with_callers, session, has_stacks=True)
    return _summarize("perf, which lost the callers of some code", every_sample, session, has_stacks=True)


def _summarize(tool: str, samples: list[Sample], session: Session, *, has_stacks: bool) -> Profile | None:
    """A function of unknown source stands for editable code only in a build that names no editable source at all."""
    has_lines = any(frame.line for sample in samples for frame in sample.frames)
    if has_lines:
        samples = [sample._replace(frames=[frame for frame in sample.frames if frame.line]) for sample in samples]
    remark = "" if has_lines else _NO_LINES
    return stacks.summarize(tool, samples, session.place.folder, remark=remark, has_stacks=has_stacks)


def _frame(session: Session, program: str, file: str, line: int, function: str) -> Frame | None:
    """Gives a frame for an editable line, or one without a line for any other function of the checkout's programs."""
    function = _RUST_HASH.sub("", function)
    if line and (path := session.source_of(file)):
        return Frame(path, line, function)
    root = session.place.folder.resolve()
    is_built_here = Path(program).is_relative_to(root) and "/site-packages/" not in program
    if is_built_here and not line and not function.startswith(("[unknown]", "0x", "_start")):
        return Frame(os.path.relpath(program, root), 0, function)
    return None


def _stopped_after(seconds: float, command: str) -> str:
    """Ends the command with a signal that lets a profiler write its data. Being stopped is no failure."""
    return f"{{ timeout {max(seconds, 0.1):.1f} {command} || [ $? = 124 ]; }}"


def _with_perf(session: Session, command: str, folder: Path) -> str:
    data, text = (shlex.quote(str(folder / name)) for name in ("perf.data", "perf.txt"))
    program = command if _ONE_PROGRAM.fullmatch(command) else in_shell(command)  # With no parent, no caller is lost.
    record = f"{_PERF_RECORD} --call-graph dwarf --max-size {MOST_PERF_DATA} -o {data} -- {program}"
    script = f"perf script -i {data} -F ip,sym,dso,srcline --full-source-path --inline > {text}"
    # perf ends the command when its data is full, so the status says nothing. It must not ask a server for symbols.
    return f"export DEBUGINFOD_URLS=; {_stopped_after(session.time_left / 2, record)}; {script}; rm -f {data}"


def _perf_sample(session: Session, matches: list[re.Match[str]]) -> Sample:
    """perf prints two lines for each frame, innermost first."""
    frames = []
    for match in reversed(matches):
        place = _SOURCE_PLACE.fullmatch(match["place"] or "")
        file, line = (place["file"], int(place["line"])) if place else ("", 0)
        if frame := _frame(session, match["program"] or "", file, line, match["function"]):
            frames.append(frame)
    return Sample(frames, 1 / PERF_RATE)


def _with_callgrind(session: Session, command: str, folder: Path) -> str:
    options = "--tool=callgrind --quiet --trace-children=yes --compress-strings=no --compress-pos=no"
    output = shlex.quote(f"--callgrind-out-file={folder}/%p.callgrind")
    seconds = min(CALLGRIND_SECONDS / len(session.commands), session.time_left / 2)
    return "export DEBUGINFOD_URLS=; " + _stopped_after(seconds, f"valgrind {options} {output} {in_shell(command)}")


def _read_callgrind(session: Session, folder: Path) -> Iterator[Sample]:
    """Charges a line with its own instructions, and with those of its calls that leave the editable code."""
    for file in folder.glob("*.callgrind"):
        text = stacks.read_start(file, LARGEST_OUTPUT)
        charged = 0
        for frame, count in _callgrind_costs(session, text):
            charged += count
            yield Sample([frame], count)
        total = re.search(r"(?m)^(?:summary|totals): (\d{1,18})", text)
        if total:
            yield Sample([], int(total[1]) - charged)


def _callgrind_costs(session: Session, text: str) -> Iterator[tuple[Frame, int]]:
    """The format's `ob`, `fl` and `fn` lines say whose costs follow; `cob`, `cfi` and `cfn` say whom a call goes to."""
    current = {"ob": "", "fl": "", "fn": ""}
    callee: dict[str, str] = {}
    for row in text.splitlines():
        key, _, value = row.partition("=")
        if key in ("ob", "fn"):
            current[key] = value
        elif key in ("fl", "fi", "fe"):
            current["fl"] = value
        elif key in ("cob", "cfi", "cfl", "cfn"):
            callee["fl" if key == "cfi" else key[1:]] = value
        elif key == "calls":
            callee["line"] = value.partition(" ")[2].strip()
        elif cost := re.fullmatch(r"(\d{1,9}) (\d{1,18})", row):
            frame = _callgrind_frame(session, current | {"line": cost[1]})
            is_counted_in_callee = callee and _callgrind_frame(session, current | callee)
            if frame and not is_counted_in_callee:
                yield frame, int(cost[2])
            callee = {}


def _callgrind_frame(session: Session, place: dict[str, str]) -> Frame | None:
    line = int(place["line"]) if re.fullmatch(r"\d{1,9}", place.get("line", "")) else 0
    function = re.sub(r"'\d+$", "", place["fn"])  # callgrind numbers the levels of a recursion
    if function == "(below main)":
        return None
    return _frame(session, place["ob"], place["fl"], line, function)
