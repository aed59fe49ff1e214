"""The preset for OpenAI's Codex."""

import json
import sys

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.model.values import Usage
from referee.core.proposers import reply_parsing
from referee.core.proposers.cli_agent import AgentReply, Launch, Login, Preset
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


def _user_chose_sandbox(config: Config) -> bool:
    return any(arg.partition("=")[0] in ("-s", "--sandbox") for arg in config.proposer.args)


def _check(config: Config) -> None:
    """Refuse a host on which codex cannot start its own sandbox. Every edit would fail, yet it would report success."""
    if sys.platform != "linux" or config.sandbox or _user_chose_sandbox(config):
        return
    why = sandbox.obstacle()
    if why:
        raise SetupError(
            f"codex cannot start its sandbox here, so it could edit nothing: {why}\n"
            "Or let it run unconfined, with `proposer.args: [--sandbox, danger-full-access]`."
        )


def _launch(request: ProposalRequest, place: Place) -> Launch:
    config = request.shell.config
    settings = dict(_SETTINGS)
    if config.proposer.base_url:
        settings["openai_base_url"] = config.proposer.base_url
    args = ["exec", "--json", "--ephemeral"]
    for key, value in settings.items():
        args += ["--config", f"{key}={json.dumps(value)}"]
    if not _user_chose_sandbox(config):
        # Its own sandbox cannot start inside Referee's, which confines it instead.
        args += ["--sandbox", "danger-full-access" if config.sandbox else "workspace-write"]
    return Launch(args)


def _read(stdout: str, stderr: str) -> AgentReply:
    text = ""
    error = None
    turn_usages = []
    did_work = False
    for event in reply_parsing.json_objects(stdout):
        did_work |= reply_parsing.nested(event, "item", "type") not in (None, "error")
        match event.get("type"):
            case "item.completed" if reply_parsing.nested(event, "item", "type") == "agent_message":
                text = str(reply_parsing.nested(event, "item", "text") or "")
            case "error" | "turn.failed":
                error = str(event.get("message") or reply_parsing.nested(event, "error", "message"))
            case "turn.completed":
                turn_usages.append(event.get("usage"))
                error = None  # It reconnected.
    if not turn_usages:
        # Codex reports no tokens for a failed turn. If the model had answered by then, they are unknown, not zero.
        return AgentReply(usage=Usage() if did_work else None, error=error)
    usage = reply_parsing.usage(
        reply_parsing.total(reply_parsing.nested(turn, "input_tokens") for turn in turn_usages),
        reply_parsing.total(reply_parsing.nested(turn, "output_tokens") for turn in turn_usages),
    )
    return AgentReply(text, usage, error)


PRESET = Preset(
    program="codex",
    install="npm install -g @openai/codex",
    sign_in="Set CODEX_API_KEY to a valid key, or run `codex login`.",
    state=(".codex",),
    reports_cost=False,
    launch=_launch,
    read=_read,
    check=_check,
    login=Login(".codex", "CODEX_HOME", "auth.json", key_variables=("CODEX_API_KEY",)),
)
