"""Proposers suggest the change for each trial: a command, a coding agent, the built-in agent, or recorded patches."""

import re
from pathlib import Path

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.proposers import key_leaks, model_endpoint, patches, presets
from referee.core.proposers.cli_agent import AgentProposer
from referee.core.proposers.command import CommandProposer
from referee.core.proposers.protocol import DONE, Proposal, ProposalRequest, Proposer
from referee.core.system import secrets

__all__ = ["DONE", "Proposal", "ProposalRequest", "Proposer", "check", "describe", "make", "said_of_challenger"]


def check(config: Config) -> None:
    """Refuse a proposer or a challenger that cannot work, before anything is spent or stored."""
    _check_proposer(config)
    if not isinstance(config.challenger, bool):
        try:
            _check_proposer(config.with_challenger_proposing())
        except SetupError as error:
            raise SetupError(said_of_challenger(str(error))) from None


def said_of_challenger(message: str) -> str:
    """Reword a message about a proposer, or one of its keys, for the same agent in the challenger's role."""
    return re.sub(r"(?<![\w/-])proposer\b", "challenger", message)


def _check_proposer(config: Config) -> None:
    proposer = config.proposer
    if proposer.kind is None:
        raise SetupError(
            "There is no proposer. Give one of --agent, --model, --proposer and --patches, or set `proposer`."
        )
    if proposer.base_url:
        model_endpoint.host_of(proposer.base_url)
    key_leaks.refuse_keys_in_config(config)
    if proposer.patches:
        patches.find(Path(proposer.patches))
    elif proposer.agent:
        presets.check(proposer.agent, config)
    elif proposer.model:
        model_endpoint.check(config)


def describe(config: Config) -> str:
    """Name the configured proposer, without any secret in its command."""
    kind = config.proposer.kind
    return secrets.redact(f"{kind}: {getattr(config.proposer, kind)}") if kind else "none"


def make(config: Config, frozen_patches: Path) -> Proposer:
    """Build the configured proposer. `frozen_patches` is the series' own copy of the recorded patches."""
    if config.proposer.command:
        return key_leaks.KeyScreenedProposer(CommandProposer(config.proposer.command))
    if config.proposer.agent:
        return key_leaks.KeyScreenedProposer(AgentProposer(presets.PRESETS[config.proposer.agent]))
    if config.proposer.model:
        model_endpoint.check(config)  # A resumed series may have lost its key.
        from referee.core.proposers.builtin_agent import ModelProposer

        return key_leaks.KeyScreenedProposer(ModelProposer(model_endpoint.find(config)))
    return patches.PatchesProposer(frozen_patches)
