"""Profiles JavaScript and TypeScript with Node's own profiler."""

import shlex
import shutil
from functools import partial
from pathlib import Path

from referee.core.model.profile import Profile
from referee.core.proposers.profilers import stacks
from referee.core.proposers.profilers.session import Session

SUFFIXES = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")
SAMPLE_SECONDS = 0.001


def profile(session: Session) -> Profile | None:
    read = partial(stacks.read_collapsed, source_of=session.source_of, seconds_each=SAMPLE_SECONDS)
    return stacks.summarize("Node's profiler", session.sample(_with_hook, read), session.place.folder)


def _with_hook(command: str, folder: Path) -> str:
    hook = shutil.copyfile(Path(__file__).with_name("node_hook.cjs"), folder / "hook.cjs")
    option = shlex.quote(f' --require "{hook}"')
    return f'export NODE_OPTIONS="$NODE_OPTIONS"{option}\n{command}'
