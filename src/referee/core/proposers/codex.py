"""OpenAI's Codex."""

import json
import sys

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.proposers import reply_parsing
from referee.core.proposers.agent import AgentReply, Launch, Login, Preset
from referee.core.proposers.protocol import ProposalRequest
from referee.core.workspace import sandbox
from referee.core.workspace.shell import Place

_SETTINGS: dict[str, object] = {
    "approval_policy": "never",
    "analytics.enabled": False,
    "feedback.enabled": False,
    "otel.metrics_exporter": "none",
    "check_for_update_on_startup": False,
}


def _chooses_sandbox(config: Config) -> bool:
    return any(arg.partition("=")[0] in ("-s", "--sandbox") for arg in config.proposer.args)


def _check(config: Config) -> None:
    """Where its own bubblewrap cannot start, every command and edit fails, and it reports a turn that went well."""
    if sys.platform == "linux" and not (config.sandbox or _chooses_sandbox(config)) and (why := sandbox.obstacle()):
        raise SetupError(
            f"codex cannot start its sandbox here, so it could edit nothing: {why}\n"
            "Or let it run unconfined, with `proposer.args: [--sandbox, danger-full-access]`."
        )


def _launch(request: ProposalRequest, place: Place) -> Launch:
    config = request.shell.config
    settings = _SETTINGS | ({"openai_base_url": config.proposer.base_url} if config.proposer.base_url else {})
    args = ["exec", "--json", "--ephemeral"]
    args += [word for key, value in settings.items() for word in ("--config", f"{key}={json.dumps(value)}")]
    if not _chooses_sandbox(config):
        # Its own sandbox cannot start inside Referee's, which confines it instead.
        args += ["--sandbox", "danger-full-access" if config.sandbox else "workspace-write"]
    return Launch(args)


def _read(stdout: str, stderr: str) -> AgentReply:
    text, error, turns = "", None, []
    for event in reply_parsing.objects(stdout):
        match event.get("type"):
            case "item.completed" if reply_parsing.at(event, "item", "type") == "agent_message":
                text = str(reply_parsing.at(event, "item", "text") or "")
            case "error" | "turn.failed":
                error = str(event.get("message") or reply_parsing.at(event, "error", "message"))
            case "turn.completed":
                turns.append(event.get("usage"))
                error = None  # it reconnected
    tokens = [
        reply_parsing.total(reply_parsing.at(turn, name) for turn in turns)
        for name in ("input_tokens", "output_tokens")
    ]
    return AgentReply(text if turns else "", reply_parsing.usage(*tokens) if turns else None, error)


PRESET = Preset(
    program="codex",
    install="npm install -g @openai/codex",
    sign_in="Set CODEX_API_KEY to a valid key, or run `codex login`.",
    state=(".codex",),
    reports_cost=False,
    launch=_launch,
    read=_read,
    check=_check,
    login=Login(".codex", "CODEX_HOME", "auth.json", instead=("CODEX_API_KEY",)),
)
