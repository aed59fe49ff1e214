"""Where changes come from."""

from pathlib import Path

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.proposers import patches
from referee.core.proposers.command import CommandProposer
from referee.core.proposers.protocol import DONE, Proposal, Proposer, Request

__all__ = ["DONE", "Proposal", "Proposer", "Request", "check", "describe", "make"]


def check(config: Config) -> None:
    """Refuses a proposer that cannot work, before anything is spent."""
    if config.proposer.kind is None:
        raise SetupError(
            "There is no proposer. Give one of --agent, --model, --proposer and --patches, or set `proposer`."
        )
    if config.proposer.patches:
        patches.find(Path(config.proposer.patches))


def describe(config: Config) -> str:
    kind = config.proposer.kind
    return f"{kind}: {getattr(config.proposer, kind)}" if kind else "none"


def make(config: Config, frozen_patches: Path) -> Proposer:
    if config.proposer.command:
        return CommandProposer(config.proposer.command)
    return patches.PatchesProposer(frozen_patches)
