"""What each agent says when its provider turns it away. The words are from the tools' sources and users' reports."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from referee.configs.schema import Config
from referee.core.ledger import spending
from referee.core.proposers import outages
from referee.core.proposers.presets import PRESETS
from referee.core.proposers.protocol import RETRY_TIME_UNKNOWN

NOW = datetime(2026, 8, 27, 18, 5).timestamp()


def after(*moment, zone=None):
    """The end of that minute."""
    return datetime(*moment, tzinfo=zone).timestamp() + 60


def output(agent, error):
    return {
        "claude": json.dumps({"type": "result", "subtype": "success", "is_error": True, "result": error}),
        "codex": json.dumps({"type": "turn.failed", "error": {"message": error}}),
        "gemini": json.dumps({"error": {"message": error, "code": 1}}),
        "aider": error,
    }[agent]


@pytest.mark.parametrize(
    ("agent", "error", "back"),
    [
        ("claude", "You've hit your weekly limit · resets Sep 2, 9am (UTC)", after(2026, 9, 2, 9, zone=UTC)),
        ("claude", "You've hit your session limit · resets 3am", after(2026, 8, 28, 3)),
        ("claude", 'API Error: 529 {"type":"overloaded_error"}', RETRY_TIME_UNKNOWN),
        ("codex", "You've hit your usage limit. Try again at 9:29 PM.", after(2026, 8, 27, 21, 29)),
        ("codex", "You've hit your usage limit. Try again at Aug 28th, 2026 2:55 AM.", after(2026, 8, 28, 2, 55)),
        ("codex", "You've hit your usage limit. Try again in 2 hours 13 minutes.", NOW + 7980),
        ("codex", "You've hit your usage limit. Try again later.", RETRY_TIME_UNKNOWN),
        ("codex", "Selected model is at capacity. Please try a different model.", RETRY_TIME_UNKNOWN),
        ("codex", "We're currently experiencing high demand, which may cause temporary errors.", RETRY_TIME_UNKNOWN),
        ("gemini", "You have exhausted your capacity on this model. Your quota will reset after 39m47s.", NOW + 2387),
        ("aider", "litellm.RateLimitError: OpenAIException - Please try again in 1.5s.", NOW + 1.5),
        ("aider", "litellm.ServiceUnavailableError: no healthy upstream", RETRY_TIME_UNKNOWN),
        ("aider", "litellm.RateLimitError: OpenAIException - Request too large for gpt-4o on tokens per min", None),
        ("codex", "unexpected status 429: Request too large for gpt-5 on tokens per min (TPM): Limit 30000", None),
        ("aider", "litellm.BadRequestError: the model does not exist", None),
        ("codex", "Codex ran out of room in the model's context window.", None),
    ],
)
def test_a_limit_or_an_overload_is_told_from_a_failure_and_its_end_is_read(agent, error, back):
    answer = PRESETS[agent].read(output(agent, error), "")
    assert outages.retry_at(answer.error, NOW) == back
    assert not outages.is_out_of_credit(answer.error)


@pytest.mark.parametrize(
    "error",
    [
        "Credit balance is too low",
        "Quota exceeded. Check your plan and billing details.",
        "litellm.RateLimitError: OpenAIException - You exceeded your current quota",
    ],
)
def test_no_credit_is_not_waited_for(error):
    assert outages.is_out_of_credit(error)


@pytest.mark.parametrize(
    ("info", "back"),
    [({"status": "rejected"}, NOW), ({"status": "allowed"}, None), ({"status": "rejected", "isUsingOverage": 1}, None)],
)
def test_claudes_stream_says_when_a_subscription_is_back(info, back):
    event = json.dumps({"type": "rate_limit_event", "rate_limit_info": info | {"resetsAt": NOW}})
    assert PRESETS["claude"].read(f"{event}\n{output('claude', 'It failed')}\n", "").retry_at == back


@pytest.mark.parametrize(("items", "unknown"), [([], 0), (["command_execution"], 1)])
def test_the_tokens_of_a_codex_turn_that_failed_midway_are_unknown_and_not_zero(items, unknown):
    events = [json.dumps({"type": "item.completed", "item": {"type": item}}) for item in items]
    reply = PRESETS["codex"].read("\n".join([*events, output("codex", "You've hit your usage limit.")]), "")
    usages = [reply.usage] if reply.usage else []
    series = SimpleNamespace(config=Config(metric="true"), trials=[], waiting={}, usage_outside_trials=usages)
    assert spending.spent(series).unknown_tokens == unknown
