"""The preset for Google's Gemini CLI."""

import json
from pathlib import Path
from typing import Any

from referee.core.model.values import Usage
from referee.core.proposers import command, reply_parsing
from referee.core.proposers.cli_agent import AgentReply, Launch, Preset
from referee.core.proposers.protocol import ProposalRequest
from referee.core.workspace.shell import Place

_SETTINGS_FILE = ".gemini/settings.json"
_AUTHENTICATION_FAILED = 41


def _launch(request: ProposalRequest, place: Place) -> Launch:
    config = request.shell.config
    args = ["--approval-mode", "yolo", "--output-format", "json", "--prompt", "Do as the brief above says."]
    env = {"GEMINI_CLI_TRUST_WORKSPACE": "true", "NO_BROWSER": "true"}
    # No flag or variable turns its usage statistics off.
    overrides: dict[str, Any] = {
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    if config.sandbox:
        env["GEMINI_SANDBOX"] = "false"
    if config.proposer.base_url:
        env["GOOGLE_GEMINI_BASE_URL"] = config.proposer.base_url
        # Without this, it assumes that the URL is a gateway's.
        overrides["security"] = {"auth": {"selectedType": "gemini-api-key"}}
    settings = _deep_merge(_project_settings(place.folder), overrides)
    return Launch(args, env, files={_SETTINGS_FILE: json.dumps(settings)})


def _project_settings(folder: Path) -> object:
    lines = command.read_written_file(folder / _SETTINGS_FILE, 1_000_000).splitlines()
    without_comments = "\n".join(line for line in lines if not line.lstrip().startswith("//"))
    objects = reply_parsing.json_objects(without_comments)
    return objects[0] if objects else {}


def _deep_merge(base: object, overrides: object) -> object:
    if not isinstance(base, dict) or not isinstance(overrides, dict):
        return overrides
    return base | {key: _deep_merge(base.get(key), value) for key, value in overrides.items()}


def _read(stdout: str, stderr: str) -> AgentReply:
    objects = reply_parsing.json_objects(stderr) + reply_parsing.json_objects(stdout)
    results = [parsed for parsed in objects if "response" in parsed or "error" in parsed]
    result = results[-1] if results else {}
    usage = _usage(reply_parsing.nested(result, "stats", "models"))
    error = str(reply_parsing.nested(result, "error", "message")) if result.get("error") else None
    bad_key = reply_parsing.nested(result, "error", "code") in (_AUTHENTICATION_FAILED, 401, 403)
    return AgentReply(str(result.get("response") or ""), usage, error, bad_key)


def _usage(models: object) -> Usage | None:
    if not isinstance(models, dict):
        return None
    prompt = reply_parsing.total(reply_parsing.nested(model, "tokens", "prompt") for model in models.values())
    total = reply_parsing.total(reply_parsing.nested(model, "tokens", "total") for model in models.values())
    # Thinking is billed as output too, so everything but the prompt counts.
    output = None if prompt is None or total is None else total - prompt
    return reply_parsing.usage(prompt, output)


PRESET = Preset(
    program="gemini",
    install="npm install -g @google/gemini-cli",
    sign_in="Set GEMINI_API_KEY to a valid key, or run `gemini` once to sign in.",
    state=(".gemini",),
    reports_cost=False,
    launch=_launch,
    read=_read,
)
