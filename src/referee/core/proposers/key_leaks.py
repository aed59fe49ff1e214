"""Keeps API keys out of the two places that would store one for good: the frozen config and a candidate's commit."""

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
from referee.core.workspace import file_snapshot
from referee.core.workspace.scratch_copy import TOOL_ARTIFACTS

_KEY_ARGUMENT = re.compile(r"(?i)(api[-_]?key|(auth|bearer|access)[-_]?token|authorization)[\"']?($|\s*[=:])")
_FIX = "The config is frozen into the ledger, so put the key in an environment variable instead."


def refuse_keys_in_config(config: Config) -> None:
    url = urlsplit(config.proposer.base_url or "")
    if "@" in url.netloc or url.query:
        raise SetupError(f"proposer.base_url has a password or a query, which may hold a key. {_FIX}")
    options = [arg for arg in config.proposer.args if arg.startswith("-") or re.search("[=:]", arg)]
    if any(map(_KEY_ARGUMENT.search, options)):
        raise SetupError(f"proposer.args passes a key. {_FIX}")
    if any(secrets.literals(" ".join(config.proposer.args))):
        raise SetupError(f"proposer.args passes a secret. {_FIX}")
    for name, value in _flattened(config.model_dump(mode="json"), ""):
        if secrets.holds_secret(value):
            raise SetupError(f"{name.removeprefix('.')} holds an API key. {_FIX}")


def _flattened(value: object, name: str) -> Iterator[tuple[str, str]]:
    """Yield every setting's dotted name and its text."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(inner, f"{name}.{key}")
    else:
        yield name, str(value)


@dataclass(frozen=True)
class KeyScreenedProposer:
    """Wraps a proposer, and removes keys from its files before git sees them, even if it is interrupted."""

    proposer: Proposer

    def propose(self, request: ProposalRequest) -> Proposal:
        before: dict[Path, file_snapshot.Snapshot] = {}

        def scratch() -> Path:
            root = request.scratch()
            if root not in before and secrets.distinctive():
                before[root] = file_snapshot.take(root)
            return root

        try:
            proposal = self.proposer.propose(replace(request, scratch=scratch))
        finally:
            leaked = [path for root, state in before.items() for path in _remove_keys(root, state, request)]
        if leaked and not proposal.fatal:
            return replace(proposal, failure=f"the proposer wrote an API key into {listed(leaked)}; it was taken out")
        return proposal


def _remove_keys(root: Path, before: file_snapshot.Snapshot, request: ProposalRequest) -> Iterator[str]:
    """Remove the keys that the proposer wrote into files or their names, and yield each such path."""
    difference = file_snapshot.difference(before, file_snapshot.take(root))
    keys = [os.fsencode(value) for value in secrets.distinctive()]
    for path in (*difference.added, *difference.altered):
        file = root / path
        if not os.path.lexists(file) or not file.parent.resolve().is_relative_to(root.resolve()):
            continue
        names = os.fsencode(path + (os.readlink(file) if file.is_symlink() else ""))
        if any(key in names for key in keys):
            remove(file)
            yield secrets.redact(path)
            continue
        present = _keys_in(file, keys)
        if present and (path in before or not matches(TOOL_ARTIFACTS, path)):
            committed = request.shell.repository.run("cat-file", "blob", f"{request.best}:{path}", check=False)
            added = [key for key in present if key not in committed]
            if added:
                _mask_keys(file, added)
                yield path


def _keys_in(file: Path, keys: list[bytes]) -> list[bytes]:
    info = file.lstat()
    if not stat.S_ISREG(info.st_mode) or not info.st_size or not os.access(file, os.R_OK):
        return []
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return [key for key in keys if content.find(key) >= 0]


def _mask_keys(file: Path, keys: list[bytes]) -> None:
    content, mode = file.read_bytes(), file.stat().st_mode
    for key in keys:
        content = content.replace(key, b"[key]")
    file.unlink()  # It may be a hard link to a file outside the copy.
    file.write_bytes(content)
    file.chmod(mode)
