"""The preset for aider, which reports in prose, and exits 0 whatever happened."""

import os
import re
from pathlib import Path

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.proposers import command, reply_parsing
from referee.core.proposers.cli_agent import AgentReply, Launch, Preset
from referee.core.proposers.protocol import DONE, ProposalRequest
from referee.core.system import secrets
from referee.core.workspace.shell import Place

_DISABLED_FEATURES = (
    "auto-commits",
    "dirty-commits",
    "gitignore",
    "check-update",
    "analytics",
    "detect-urls",
    "pretty",
    "stream",
    "fancy-input",
    "show-release-notes",
    "show-model-warnings",
    "suggest-shell-commands",
    "auto-lint",
)
_NUMBER = r"(\d{1,12}(?:\.\d{1,20})?)"
_USAGE_REPORT = re.compile(
    rf"(?m)^Tokens: {_NUMBER}(k?) sent,.{{0,80}}? {_NUMBER}(k?) received\.(?:\sCost: \${_NUMBER} message)?"
)
_ERROR = re.compile(r"(?m)^(?:litellm\.(?:\w+Error|Timeout)|Traceback \(most recent call last\)).*")
_SETTINGS_FILES = (".aider.conf.yml", ".env", ".aider/oauth-keys.env")


def _check(config: Config) -> None:
    """With no model and no key, aider would wait five minutes for a sign-in in the browser."""
    has_model = any(arg.startswith("--model") for arg in config.proposer.args) or "AIDER_MODEL" in os.environ
    has_key = any(map(secrets.is_model_key, os.environ))
    has_settings = any((Path.home() / name).exists() for name in _SETTINGS_FILES)
    if not (has_model or has_key or has_settings):
        raise SetupError(f"aider has no model and no key. {PRESET.sign_in}")


def _launch(request: ProposalRequest, place: Place) -> Launch:
    config = request.shell.config
    args = ["--message-file", str(place.temporary / command.BRIEF), "--yes-always"]
    args += [f"--no-{feature}" for feature in _DISABLED_FEATURES]
    for kind in ("chat", "input"):
        args += [f"--{kind}-history-file", str(place.temporary / f"{kind}-history")]
    if config.checks:  # Only as its test command does aider run anything without asking.
        args += ["--auto-test", "--test-cmd", " && ".join(f"({check}\n)" for check in config.checks)]
    # Lines are kept wide, because wrapping could split a key, which would then not be redacted.
    env = {"COLUMNS": "100000", "BROWSER": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    if config.proposer.base_url:
        env["OPENAI_API_BASE"] = config.proposer.base_url
    return Launch(args, env)


def _token_count(number: str, thousands: str) -> float:
    return float(number) * (1000 if thousands else 1)


def _read(stdout: str, stderr: str) -> AgentReply:
    reports = list(_USAGE_REPORT.finditer(stdout))
    # aider retries, so only an error after the model's last reply counts.
    errors = _ERROR.findall(stdout, reports[-1].end() if reports else 0)
    error = errors[-1] if errors else None
    if not reports:
        return AgentReply(error=error or "it got no reply from a model")
    usage = reply_parsing.usage(
        input_tokens=sum(_token_count(report[1], report[2]) for report in reports),
        output_tokens=sum(_token_count(report[3], report[4]) for report in reports),
        cost=reply_parsing.total(float(report[5]) if report[5] else None for report in reports),
    )
    # The model's words are mixed with its edits, so only a labelled line is taken for the hypothesis.
    text = stdout[: reports[-1].start()]
    if reply_parsing.hypothesis(text) != DONE and not reply_parsing.has_label(text):
        text += f"\nHypothesis: {_fallback_hypothesis(stdout)}"
    return AgentReply(text, usage, error)


def _fallback_hypothesis(stdout: str) -> str:
    files = dict.fromkeys(re.findall(r"(?m)^Applied edit to (.*)", stdout))
    return f"(none given; aider edited {', '.join(files) or 'nothing'})"


PRESET = Preset(
    program="aider",
    install="pipx install aider-chat",
    sign_in="Set a valid key, such as OPENAI_API_KEY, and choose the model with `proposer.args: [--model, NAME]`.",
    state=(".aider", ".aider.conf.yml", ".aider.model.settings.yml", ".aider.model.metadata.json"),
    reports_cost=True,
    launch=_launch,
    read=_read,
    check=_check,
)
