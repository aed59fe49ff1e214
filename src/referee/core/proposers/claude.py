"""The preset for Claude Code."""

import math
from typing import Any

from referee.core.proposers import reply_parsing
from referee.core.proposers.cli_agent import AgentReply, Launch, Login, Preset
from referee.core.proposers.protocol import RETRY_TIME_UNKNOWN, UNFINISHED, ProposalRequest
from referee.core.workspace.shell import Place

# It would retry a refused key ten times, for minutes. Its first two retries are allowed: they may renew a login.
_KEY_REFUSED_REPEATEDLY = """'{"type":"system","subtype":"api_retry","attempt":'[3-9],*'"error_status":401'*"""
_KEY_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
)
_DISABLING_VARIABLES = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
)
_INPUT_TOKEN_FIELDS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def _launch(request: ProposalRequest, place: Place) -> Launch:
    args = ["--allowedTools", "Bash", "--permission-mode", "acceptEdits", "--no-session-persistence"]
    args += ["--print", "--output-format", "stream-json", "--verbose"]
    if not math.isinf(request.cost_left):
        args += ["--max-budget-usd", reply_parsing.format_dollars(request.cost_left)]
    env = dict.fromkeys(_DISABLING_VARIABLES, "1")
    # This is set if the series was started from Claude Code, and some versions refuse to run inside another.
    env["CLAUDECODE"] = ""
    base_url = request.shell.config.proposer.base_url
    if base_url:
        env["ANTHROPIC_BASE_URL"] = base_url
    return Launch(args, env, stop_at=_KEY_REFUSED_REPEATEDLY)


def _read(stdout: str, stderr: str) -> AgentReply:
    events = reply_parsing.json_objects(stdout)
    result = next((event for event in reversed(events) if event.get("type") == "result"), None)
    if not result:
        return _reply_without_result(events[-1] if events else {})
    # `modelUsage` is read because `usage` leaves out subagents, and the request that reached the cap.
    models = result.get("modelUsage")
    per_model = list(models.values()) if isinstance(models, dict) else [None]
    usage = reply_parsing.usage(
        reply_parsing.total(
            [0, *(reply_parsing.nested(model, name) for model in per_model for name in _INPUT_TOKEN_FIELDS)]
        ),
        reply_parsing.total([0, *(reply_parsing.nested(model, "outputTokens") for model in per_model)]),
        result.get("total_cost_usd"),
    )
    if result.get("subtype") == "error_max_budget_usd":
        return AgentReply(UNFINISHED.format("the cost left"), usage)
    if result.get("is_error") or result.get("subtype") != "success":
        error = str(result.get("result") or result.get("errors") or result.get("subtype"))
        bad_key = result.get("api_error_status") in (401, 403)
        return AgentReply(usage=usage, error=error, bad_key=bad_key, retry_at=_limit_resets_at(events))
    return AgentReply(str(result.get("result") or ""), usage)


def _reply_without_result(last_event: dict[str, Any]) -> AgentReply:
    """Work out why there is no result. It may have been stopped between its own retries."""
    if last_event.get("subtype") == "api_retry":
        status = last_event.get("error_status")
        error = f"the server answered with status {status}" if status else "connection failed"
        return AgentReply(error=error, bad_key=status == 401)
    retry_at = _limit_resets_at([last_event])
    return AgentReply(error=None if retry_at is None else "usage limit reached", retry_at=retry_at)


def _limit_resets_at(events: list[dict[str, Any]]) -> float | None:
    """Return when a subscription's usage limit resets, or None if no request was rejected for it."""
    info = next((event.get("rate_limit_info") for event in reversed(events) if "rate_limit_info" in event), None)
    # The same kind of event also reports requests that were allowed, or paid for as overage.
    if reply_parsing.nested(info, "status") != "rejected" or reply_parsing.nested(info, "isUsingOverage"):
        return None
    return reply_parsing.as_amount(reply_parsing.nested(info, "resetsAt")) or RETRY_TIME_UNKNOWN


PRESET = Preset(
    program="claude",
    install="npm install -g @anthropic-ai/claude-code",
    sign_in="Set ANTHROPIC_API_KEY to a valid key, or run `claude auth login`.",
    state=(".claude", ".claude.json"),
    reports_cost=True,
    launch=_launch,
    read=_read,
    login=Login(".claude", "CLAUDE_CONFIG_DIR", ".credentials.json", key_variables=_KEY_VARIABLES),
)
