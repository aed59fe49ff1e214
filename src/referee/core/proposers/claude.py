"""Claude Code."""

import math
from typing import Any

from referee.core.proposers import reply_parsing
from referee.core.proposers.agent import AgentReply, Launch, Login, Preset
from referee.core.proposers.protocol import RETRY_TIME_UNKNOWN, UNFINISHED, ProposalRequest
from referee.core.workspace.shell import Place

# It would ask ten times with a key that is refused, for minutes. The first retries may renew a login.
_REFUSED_AGAIN = """'{"type":"system","subtype":"api_retry","attempt":'[3-9],*'"error_status":401'*"""
_WITHOUT_LOGIN = (
    *("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"),
    *(f"CLAUDE_CODE_USE_{cloud}" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")),
)
_INPUT = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def _launch(request: ProposalRequest, place: Place) -> Launch:
    args = ["--allowedTools", "Bash", "--permission-mode", "acceptEdits", "--no-session-persistence"]
    args += ["--print", "--output-format", "stream-json", "--verbose"]
    if not math.isinf(request.cost_left):
        args += ["--max-budget-usd", reply_parsing.dollars(request.cost_left)]
    quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING")
    env = dict.fromkeys((*quiet, "DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_AUTO_MEMORY"), "1")
    env["CLAUDECODE"] = ""  # set when the series was started from Claude Code, which some versions refuse to nest in
    if url := request.shell.config.proposer.base_url:
        env["ANTHROPIC_BASE_URL"] = url
    return Launch(args, env, stop_at=_REFUSED_AGAIN)


def _read(stdout: str, stderr: str) -> AgentReply:
    events = reply_parsing.objects(stdout)
    result = next((event for event in reversed(events) if event.get("type") == "result"), None)
    if not result:
        return _cut_short(events[-1] if events else {})
    # `usage` leaves out subagents, and the request that reached the cap.
    models = result.get("modelUsage")
    counts = list(models.values()) if isinstance(models, dict) else [None]
    usage = reply_parsing.usage(
        reply_parsing.total([0, *(reply_parsing.at(each, name) for each in counts for name in _INPUT)]),
        reply_parsing.total([0, *(reply_parsing.at(each, "outputTokens") for each in counts)]),
        result.get("total_cost_usd"),
    )
    if result.get("subtype") == "error_max_budget_usd":
        return AgentReply(UNFINISHED.format("the cost left"), usage)
    if result.get("is_error") or result.get("subtype") != "success":
        error = str(result.get("result") or result.get("errors") or result.get("subtype"))
        bad_key = result.get("api_error_status") in (401, 403)
        return AgentReply(usage=usage, error=error, bad_key=bad_key, retry_at=_limit_resets_at(events))
    return AgentReply(str(result.get("result") or ""), usage)


def _cut_short(last: dict[str, Any]) -> AgentReply:
    """It gave no result. It may have been stopped between its own retries."""
    if last.get("subtype") == "api_retry":
        status = last.get("error_status")
        error = f"the server answered with status {status}" if status else "connection failed"
        return AgentReply(error=error, bad_key=status == 401)
    retry_at = _limit_resets_at([last])
    return AgentReply(error=None if retry_at is None else "usage limit reached", retry_at=retry_at)


def _limit_resets_at(events: list[dict[str, Any]]) -> float | None:
    """A subscription's limit. The same event also tells of requests that were allowed, or paid for as overage."""
    info = next((each.get("rate_limit_info") for each in reversed(events) if "rate_limit_info" in each), None)
    if reply_parsing.at(info, "status") != "rejected" or reply_parsing.at(info, "isUsingOverage"):
        return None
    return reply_parsing.figure(reply_parsing.at(info, "resetsAt")) or RETRY_TIME_UNKNOWN


PRESET = Preset(
    program="claude",
    install="npm install -g @anthropic-ai/claude-code",
    sign_in="Set ANTHROPIC_API_KEY to a valid key, or run `claude auth login`.",
    state=(".claude", ".claude.json"),
    reports_cost=True,
    launch=_launch,
    read=_read,
    login=Login(".claude", "CLAUDE_CONFIG_DIR", ".credentials.json", instead=_WITHOUT_LOGIN),
)
