"""Google's Gemini CLI."""

import json
from pathlib import Path
from typing import Any

from referee.core.proposers import command, reply_parsing
from referee.core.proposers.agent import AgentReply, Launch, Preset
from referee.core.proposers.protocol import ProposalRequest
from referee.core.workspace.shell import Place

_SETTINGS = ".gemini/settings.json"
_AUTHENTICATION_FAILED = 41


def _launch(request: ProposalRequest, place: Place) -> Launch:
    config = request.shell.config
    args = ["--approval-mode", "yolo", "--output-format", "json", "--prompt", "Do as the brief above says."]
    env = {"GEMINI_CLI_TRUST_WORKSPACE": "true", "NO_BROWSER": "true"}
    # No flag or variable turns its usage statistics off.
    wanted: dict[str, Any] = {
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    if config.sandbox:
        env["GEMINI_SANDBOX"] = "false"
    if config.proposer.base_url:
        env["GOOGLE_GEMINI_BASE_URL"] = config.proposer.base_url
        wanted["security"] = {"auth": {"selectedType": "gemini-api-key"}}  # else it takes the URL for a gateway's
    return Launch(args, env, files={_SETTINGS: json.dumps(_merged(_project_settings(place.folder), wanted))})


def _project_settings(folder: Path) -> object:
    lines = command.read_written_file(folder / _SETTINGS, 1_000_000).splitlines()
    return next(
        iter(reply_parsing.objects("\n".join(line for line in lines if not line.lstrip().startswith("//")))), {}
    )


def _merged(base: object, wanted: object) -> object:
    if not isinstance(base, dict) or not isinstance(wanted, dict):
        return wanted
    return base | {key: _merged(base.get(key), value) for key, value in wanted.items()}


def _read(stdout: str, stderr: str) -> AgentReply:
    found = reply_parsing.objects(stderr) + reply_parsing.objects(stdout)
    result: dict[str, Any] = next((each for each in reversed(found) if each.keys() & {"response", "error"}), {})
    models, usage = reply_parsing.at(result, "stats", "models"), None
    if isinstance(models, dict):
        read, both = (
            reply_parsing.total(reply_parsing.at(each, "tokens", name) for each in models.values())
            for name in ("prompt", "total")
        )
        usage = reply_parsing.usage(
            read, None if read is None or both is None else both - read
        )  # thoughts are output too
    error = str(reply_parsing.at(result, "error", "message")) if result.get("error") else None
    bad_key = reply_parsing.at(result, "error", "code") in (_AUTHENTICATION_FAILED, 401, 403)
    return AgentReply(str(result.get("response") or ""), usage, error, bad_key)


PRESET = Preset(
    program="gemini",
    install="npm install -g @google/gemini-cli",
    sign_in="Set GEMINI_API_KEY to a valid key, or run `gemini` once to sign in.",
    state=(".gemini",),
    reports_cost=False,
    launch=_launch,
    read=_read,
)
