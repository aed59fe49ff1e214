"""aider, which reports in prose, and exits 0 whatever happened."""

import os
import re
from pathlib import Path

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.proposers import command, reply_parsing
from referee.core.proposers.agent import AgentReply, Launch, Preset
from referee.core.proposers.protocol import DONE, ProposalRequest
from referee.core.system import secrets
from referee.core.workspace.shell import Place

_OFF = (
    *("auto-commits", "dirty-commits", "gitignore", "check-update", "analytics", "detect-urls", "pretty", "stream"),
    *("fancy-input", "show-release-notes", "show-model-warnings", "suggest-shell-commands", "auto-lint"),
)
_NUMBER = r"(\d{1,12}(?:\.\d{1,20})?)"
_REPORT = re.compile(
    rf"(?m)^Tokens: {_NUMBER}(k?) sent,.{{0,80}}? {_NUMBER}(k?) received\.(?:\sCost: \${_NUMBER} message)?"
)
_ERROR = re.compile(r"(?m)^(?:litellm\.(?:\w+Error|Timeout)|Traceback \(most recent call last\)).*")
_OWN_FILES = (".aider.conf.yml", ".env", ".aider/oauth-keys.env")


def _check(config: Config) -> None:
    """With no model and no key, aider would wait five minutes for a sign-in in the browser."""
    named = any(arg.startswith("--model") for arg in config.proposer.args) or "AIDER_MODEL" in os.environ
    if not (named or any(map(secrets.is_model_key, os.environ)) or any((Path.home() / f).exists() for f in _OWN_FILES)):
        raise SetupError(f"aider has no model and no key. {PRESET.sign_in}")


def _launch(request: ProposalRequest, place: Place) -> Launch:
    config = request.shell.config
    args = ["--message-file", str(place.temporary / command.BRIEF), "--yes-always", *(f"--no-{flag}" for flag in _OFF)]
    for kind in ("chat", "input"):
        args += [f"--{kind}-history-file", str(place.temporary / f"{kind}-history")]
    if config.checks:  # the one way in which it runs commands unasked
        args += ["--auto-test", "--test-cmd", " && ".join(f"({check}\n)" for check in config.checks)]
    # A line that is wrapped could split a key, which would then not be recognised.
    env = {"COLUMNS": "100000", "BROWSER": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    if config.proposer.base_url:
        env["OPENAI_API_BASE"] = config.proposer.base_url
    return Launch(args, env)


def _count(number: str, thousands: str) -> float:
    return float(number) * (1000 if thousands else 1)


def _read(stdout: str, stderr: str) -> AgentReply:
    reports = list(_REPORT.finditer(stdout))
    errors = _ERROR.findall(stdout, reports[-1].end() if reports else 0)
    if not reports:
        return AgentReply(error=errors[-1] if errors else "it got no reply from a model")
    usage = reply_parsing.usage(
        sum(_count(report[1], report[2]) for report in reports),
        sum(_count(report[3], report[4]) for report in reports),
        reply_parsing.total(float(report[5]) if report[5] else None for report in reports),
    )
    # The model's words are mixed with its edits, so only a labelled line is taken for the hypothesis.
    said = stdout[: reports[-1].start()]
    found = reply_parsing.hypothesis(said)
    text = said if found == DONE or reply_parsing.is_labelled(said) else f"{said}\nHypothesis: {_edited(stdout)}"
    return AgentReply(text, usage, errors[-1] if errors else None)


def _edited(stdout: str) -> str:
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
