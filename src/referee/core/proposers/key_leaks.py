"""The two ways in which a key could be stored for good: in the frozen config, and in a candidate's commit."""

import mmap
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.model.patterns import matches
from referee.core.model.text import listed
from referee.core.proposers.protocol import Proposal, ProposalRequest, Proposer
from referee.core.system import secrets
from referee.core.system.home import remove
from referee.core.workspace import snapshot
from referee.core.workspace.scratch import TOOL_ARTIFACTS

_KEY_ARGUMENT = re.compile(r"(?i)(api[-_]?key|(auth|bearer|access)[-_]?token|authorization)[\"']?($|\s*[=:])")
_FIX = "The config is frozen into the ledger, so put the key in an environment variable instead."


def refuse_in(config: Config) -> None:
    url = urlsplit(config.proposer.base_url or "")
    if "@" in url.netloc or url.query:
        raise SetupError(f"proposer.base_url has a password or a query, which may hold a key. {_FIX}")
    if any(_KEY_ARGUMENT.search(arg) for arg in config.proposer.args if arg.startswith("-") or re.search("[=:]", arg)):
        raise SetupError(f"proposer.args passes a key. {_FIX}")
    for name, value in _texts(config.model_dump(mode="json"), ""):
        if secrets.holds_secret(value):
            raise SetupError(f"{name[1:]} holds an API key. {_FIX}")


def _texts(value: object, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts(inner, f"{name}.{key}")
    else:
        yield name, str(value)


@dataclass(frozen=True)
class Screened:
    """A proposer whose files are cleared of keys before git sees them, even when it is interrupted."""

    proposer: Proposer

    def propose(self, request: ProposalRequest) -> Proposal:
        before: dict[Path, snapshot.Snapshot] = {}

        def scratch() -> Path:
            if (root := request.scratch()) not in before and secrets.distinctive():
                before[root] = snapshot.take(root)
            return root

        try:
            proposal = self.proposer.propose(replace(request, scratch=scratch))
        finally:
            leaked = [path for root, state in before.items() for path in _clear(root, state, request)]
        if leaked and not proposal.fatal:
            return replace(proposal, failure=f"the proposer wrote an API key into {listed(leaked)}; it was taken out")
        return proposal


def _clear(root: Path, before: snapshot.Snapshot, request: ProposalRequest) -> Iterator[str]:
    difference = snapshot.difference(before, snapshot.take(root))
    values = [os.fsencode(value) for value in secrets.distinctive()]
    for path in (*difference.added, *difference.altered):
        file = root / path
        if not os.path.lexists(file) or not file.parent.resolve().is_relative_to(root.resolve()):
            continue
        names = os.fsencode(path + (os.readlink(file) if file.is_symlink() else ""))
        if any(value in names for value in values):
            remove(file)
            yield secrets.redact(path)
        elif (found := _held(file, values)) and (path in before or not matches(TOOL_ARTIFACTS, path)):
            committed = request.shell.repository.run("cat-file", "blob", f"{request.best}:{path}", check=False)
            if new := [value for value in found if value not in committed]:
                _rewrite(file, new)
                yield path


def _held(file: Path, values: list[bytes]) -> list[bytes]:
    info = file.lstat()
    if not stat.S_ISREG(info.st_mode) or not info.st_size or not os.access(file, os.R_OK):
        return []
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return [value for value in values if content.find(value) >= 0]


def _rewrite(file: Path, values: list[bytes]) -> None:
    content, mode = file.read_bytes(), file.stat().st_mode
    for value in values:
        content = content.replace(value, b"[key]")
    file.unlink()  # it may be a hard link to a file outside the copy
    file.write_bytes(content)
    file.chmod(mode)
