"""A proposer that proposes the patches in a folder, one for each trial."""

import email.policy
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from referee.configs.errors import HostFault, SetupError
from referee.configs.units import decode
from referee.core.proposers.protocol import DONE, Proposal, ProposalRequest
from referee.core.system.git import GitError

MAX_BYTES = 32_000_000


def find(folder: Path) -> list[Path]:
    """List a folder's patches by name, and refuse a folder that has none."""
    if not folder.is_dir():
        raise SetupError(f"proposer.patches: there is no folder {folder}.")
    patches = sorted(path for path in folder.iterdir() if path.suffix.lower() in (".patch", ".diff") and path.is_file())
    if not patches:
        raise SetupError(f"proposer.patches: {folder} holds no *.patch or *.diff file.")
    for patch in patches:
        if patch.stat().st_size > MAX_BYTES:
            raise SetupError(f"{patch} is over {MAX_BYTES // 10**6} MB, the limit for a patch.")
    return patches


def in_playing_order(frozen: Path) -> list[Path]:
    """List the patches that a series began with, and then those that each extension added."""
    patches = find(frozen)
    for added in sorted(frozen.glob("added-*/")):
        patches += sorted(added.iterdir())
    return patches


def add_new(folder: Path, frozen: Path) -> int:
    """Copy the patches that are new or were edited, to be proposed after the others, and return the new total."""
    earlier = in_playing_order(frozen)
    known = {(patch.name, patch.read_bytes()) for patch in earlier}
    added = frozen / f"added-{len(earlier):06}"
    for patch in find(folder) if folder.is_dir() else ():
        if (patch.name, patch.read_bytes()) not in known:
            added.mkdir(exist_ok=True)
            shutil.copyfile(patch, added / patch.name)
    return len(in_playing_order(frozen))


def _subject(text: str) -> str:
    """Return the subject line that `git format-patch` wrote, if there is one."""
    head = re.split(r"(?m)^(?:diff |---)", text[:20_000], maxsplit=1)[0]
    match = re.search(r"(?m)^Subject: *(.*(?:\n[ \t]+.*)*)", head)
    subject = str(email.policy.default.header_fetch_parse("Subject", match[1])) if match else ""
    return re.sub(r"^\[[^]]*PATCH[^]]*\] *", "", subject)


@dataclass(frozen=True)
class PatchesProposer:
    folder: Path

    def propose(self, request: ProposalRequest) -> Proposal:
        patches = in_playing_order(self.folder)
        if request.trial > len(patches):
            return Proposal(DONE)
        patch = patches[request.trial - 1]
        repository = request.shell.repository
        content = patch.read_bytes()
        text = decode(content)
        hypothesis = _subject(text) or patch.name
        if not text.strip():
            return Proposal(hypothesis, repository.tree(request.best))
        errors = []
        with repository.index(request.best) as env:
            for strip_flag, variant in _ways_to_apply(content, text):
                try:
                    repository.run("apply", "--cached", "--whitespace=nowarn", strip_flag, stdin=variant, env=env)
                except HostFault:
                    raise
                except GitError as error:
                    errors.append(str(error))
                else:
                    return Proposal(hypothesis, repository.text("write-tree", env=env))
        return Proposal(hypothesis, failure=f"{patch.name} does not apply to the best", output=errors[0])


def _ways_to_apply(content: bytes, text: str) -> list[tuple[str, bytes]]:
    """List the `-p` flags and the encodings to try, the likeliest first."""
    has_git_prefixes = re.search(r"(?m)^(diff --git|--- |\+\+\+ )\"? ?[ab]/", text)
    strip_flags = ["-p1"] if has_git_prefixes else ["-p0", "-p1"]
    # A patch that an editor or a shell has saved again may have gained a BOM, CRLF line ends or UTF-16.
    normalized = (text.removesuffix("\n") + "\n").encode()
    variants = [content] if content == normalized else [content, normalized]
    return [(flag, variant) for flag in strip_flags for variant in variants]
