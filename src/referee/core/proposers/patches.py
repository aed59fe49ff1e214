"""A proposer that plays a folder of patches."""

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
    if not folder.is_dir():
        raise SetupError(f"proposer.patches: there is no folder {folder}.")
    found = sorted(path for path in folder.iterdir() if path.suffix.lower() in (".patch", ".diff") and path.is_file())
    if not found:
        raise SetupError(f"proposer.patches: {folder} holds no *.patch or *.diff file.")
    if large := [path for path in found if path.stat().st_size > MAX_BYTES]:
        raise SetupError(f"{large[0]} is over {MAX_BYTES // 10**6} MB, the limit for a patch.")
    return found


def in_playing_order(frozen: Path) -> list[Path]:
    """Lists the patches that a series began with, and then those that each extension added."""
    patches = find(frozen)
    for added in sorted(frozen.glob("added-*/")):
        patches += sorted(added.iterdir())
    return patches


def add_new(folder: Path, frozen: Path) -> int:
    """Copies the patches that are new or were edited, to be played after the others. Returns the number of all."""
    earlier = in_playing_order(frozen)
    known = {(patch.name, patch.read_bytes()) for patch in earlier}
    added = frozen / f"added-{len(earlier):06}"
    for patch in find(folder) if folder.is_dir() else ():
        if (patch.name, patch.read_bytes()) not in known:
            added.mkdir(exist_ok=True)
            shutil.copyfile(patch, added / patch.name)
    return len(in_playing_order(frozen))


def _subject(text: str) -> str:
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
        patch, repository = patches[request.trial - 1], request.shell.repository
        raw = patch.read_bytes()
        text = decode(raw)
        hypothesis = _subject(text) or patch.name
        if not text.strip():
            return Proposal(hypothesis, repository.tree(request.best))
        # A patch that an editor or a shell has saved again may have gained a BOM, CRLF line ends or UTF-16.
        forms = dict.fromkeys((raw, f"{text.removesuffix(chr(10))}\n".encode()))
        errors = []
        with repository.index(request.best) as env:
            for strip in ("-p1",) if re.search(r"(?m)^(diff --git|--- |\+\+\+ )\"? ?[ab]/", text) else ("-p0", "-p1"):
                for form in forms:
                    try:
                        repository.run("apply", "--cached", "--whitespace=nowarn", strip, stdin=form, env=env)
                    except HostFault:
                        raise
                    except GitError as error:
                        errors.append(str(error))
                    else:
                        return Proposal(hypothesis, repository.text("write-tree", env=env))
        return Proposal(hypothesis, failure=f"{patch.name} does not apply to the best", output=errors[0])
