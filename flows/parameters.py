"""The flows' parameters, which Prefect turns into a form. Every default is empty, and overrides nothing."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler, WithJsonSchema, model_serializer


class _WithoutNull:
    """With null among a field's types, the UI hides the field behind a tab. It stays optional without."""

    def __get_pydantic_json_schema__(self, nullable: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return handler(nullable["schema"])


def _without_defaults(schema: dict[str, Any]) -> None:
    for field in schema["properties"].values():
        del field["default"]


T = TypeVar("T")
Blank = Annotated[T | None, _WithoutNull()]
Require = Literal["nothing", "improved", "target"]
Unlimited = Literal["unlimited"]
# The server checks this on submission, so a URL with a password or a token is never stored as a parameter.
_NO_CREDENTIALS = r"^(?!\s*[Hh][Tt][Tt][Pp][Ss]?://[^/]*@)(?!.*://[^/]*:[^/]*@)"
Repo = Annotated[str | None, WithJsonSchema({"type": "string", "pattern": _NO_CREDENTIALS})]


class _Form(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, json_schema_extra=_without_defaults
    )

    @model_serializer
    def filled_in(self) -> dict[str, Any]:
        return {name: value for name, value in self if value is not None}


class BudgetForm(_Form, title="Budget"):
    """When the series ends. A limit left empty is the config's."""

    trials: Blank[int | Unlimited] = None
    """The most trials."""
    stall: Blank[int | Unlimited] = None
    """The most trials in a row without a gain."""
    keeps: Blank[int | Unlimited] = None
    """Stop after this many keeps."""
    time: Blank[str] = None
    """The whole series, baseline and verification included, such as 45m."""
    reserve: Blank[str] = None
    """The part of the time that is held back for verification, such as 8m."""
    trial_timeout: Blank[str] = None
    """One trial, the proposer's time included, such as 10m."""
    run_timeout: Blank[str] = None
    """One command, such as 60s."""
    cost: Blank[float | Unlimited] = None
    """US dollars for the proposer."""
    tokens: Blank[int | Unlimited] = None
    """Tokens for the proposer."""


class ProposerForm(_Form, title="Proposer"):
    """Where changes come from: at most one of agent, model, command and patches. Keys stay in the environment."""

    agent: Blank[Literal["claude", "codex", "gemini", "aider"]] = None
    """A coding agent's command-line tool."""
    model: Blank[str] = None
    """provider:name, for the built-in agent."""
    command: Blank[str] = None
    """A command that edits a scratch copy."""
    patches: Blank[str] = None
    """A folder of patches, relative to the config."""
    timeout: Blank[str] = None
    """The time for one proposal, such as 15m."""
    parallel: Blank[int] = None
    """How many proposers work at once."""


SAME_BUDGET, SAME_PROPOSER = BudgetForm(), ProposerForm()


def overrides(**given: str | _Form | None) -> dict[str, Any]:
    """Returns what was filled in, by the config's dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in given.items():
        if isinstance(value, _Form):
            flat |= {f"{name}.{key}": field for key, field in value}
        else:
            flat[name] = value
    texts = {key: str(value).strip() for key, value in flat.items() if value is not None}
    return {key: text for key, text in texts.items() if text}
