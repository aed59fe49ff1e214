"""The flows' parameters, which Prefect turns into a form. Every default is empty, and overrides nothing."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Require = Literal["improved", "target"]
Unlimited = Literal["unlimited"]
# The server checks this pattern on submission, so a URL with a password or a token is never stored as a parameter.
Repo = Annotated[
    str, Field(json_schema_extra={"pattern": r"^(?!\s*[Hh][Tt][Tt][Pp][Ss]?://[^/]*@)(?!.*://[^/]*:[^/]*@)"})
]


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class Budget(_Form):
    """When the series ends. A limit left empty is the config's."""

    trials: int | Unlimited | None = None
    """The most trials."""
    stall: int | Unlimited | None = None
    """The most trials in a row without a gain."""
    keeps: int | Unlimited | None = None
    """Stop after this many keeps."""
    time: str | None = None
    """The whole series, baseline and verification included, such as 45m."""
    reserve: str | None = None
    """The part of the time that is held back for verification, such as 8m."""
    trial_timeout: str | None = None
    """One trial, the proposer's time included, such as 10m."""
    run_timeout: str | None = None
    """One command, such as 60s."""
    cost: float | Unlimited | None = None
    """US dollars for the proposer."""
    tokens: int | Unlimited | None = None
    """Tokens for the proposer."""


class Proposer(_Form):
    """Where changes come from: at most one of agent, model, command and patches. Keys stay in the environment."""

    agent: Literal["claude", "codex", "gemini", "aider"] | None = None
    """A coding agent's command-line tool."""
    model: str | None = None
    """provider:name, for the built-in agent."""
    command: str | None = None
    """A command that edits a scratch copy."""
    patches: str | None = None
    """A folder of patches, relative to the config."""
    timeout: str | None = None
    """The time for one proposal, such as 15m."""


def overrides(**given: str | _Form | None) -> dict[str, Any]:
    """What was filled in, by the config's dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in given.items():
        flat |= {f"{name}.{key}": each for key, each in value} if isinstance(value, _Form) else {name: value}
    return {key: str(value).strip() for key, value in flat.items() if value is not None and str(value).strip()}
