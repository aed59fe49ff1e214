"""Profiles `go test` with pprof, which can do that for only one package at a time. Other Go programs are `native`."""

import re
import shlex
from functools import partial
from pathlib import Path

from referee.core.model.profile import Profile
from referee.core.proposers.profilers import stacks
from referee.core.proposers.profilers.session import Session

SUFFIXES = (".go",)
SAMPLE_SECONDS = 0.01
# This awk program turns pprof's traces into collapsed stacks: frames from the outermost, then a count of samples.
_PPROF_TO_STACKS = r"""
/^-+\+-+$/ { if (stack) print stack, int(ms / 10 + 0.5); stack = ""; started = 1; next }
started && NF { if (!stack) { ms = $1 + 0; $1 = ""; $0 = $0 }; stack = $1 " (" $2 ")" (stack ? ";" stack : "") }
"""


def is_go_test(session: Session) -> bool:
    return not session.has_service and all(re.search(r"\bgo test\b", command) for command in session.commands)


def profile(session: Session) -> Profile | None:
    if not is_go_test(session):
        return None
    read = partial(stacks.read_collapsed, source_of=session.source_of, seconds_each=SAMPLE_SECONDS)
    return stacks.summarize("pprof", session.sample(_with_pprof, read), session.place.folder)


def _with_pprof(command: str, folder: Path) -> str:
    raw, collapsed = (shlex.quote(str(folder / name)) for name in ("cpu.pprof", "pprof.stacks"))
    report = f"go tool pprof -traces -lines -unit=ms {raw} | awk {shlex.quote(_PPROF_TO_STACKS)} > {collapsed}"
    return f'(export GOFLAGS="$(go env GOFLAGS) -cpuprofile="{raw}\n{command}\n) && {report}'
