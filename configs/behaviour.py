"""The `same_behaviour` and `guards` sections of `referee.yaml`."""

from pathlib import PurePosixPath
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from referee.configs.fields import Command

GuardAction = Literal["reject", "warn", "off"]
GuardName = Literal[
    "results", "state", "usage", "threads", "api", "diagnostics", "scale", "retention", "startup", "repeats", "native",
    "challenger",
]  # fmt: skip


def _normalize_guards(given: object) -> object:
    """YAML reads a bare `off` as false."""
    if not isinstance(given, dict):
        raise ValueError("give each guard's name and its action, such as {threads: off, startup: reject}")
    guards = {}
    for key, value in given.items():
        name, action = str(key).strip().lower(), "off" if value is False else str(value).strip().lower()
        if name not in get_args(GuardName):
            raise ValueError(f"there is no guard {key!r}. The guards are {', '.join(get_args(GuardName))}")
        if action not in get_args(GuardAction):
            raise ValueError(f"{name} must be reject, warn or off, not {value!r}")
        guards[name] = action
    return guards


Guards = Annotated[dict[GuardName, GuardAction], BeforeValidator(_normalize_guards)]


class SameBehaviour(BaseModel):
    """Compares each candidate with the baseline on many inputs: give record, or command and inputs."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    record: Command | None = None
    """Python: a command, such as the tests, whose calls into editable code are replayed."""
    command: Command | None = None
    """Any language: runs on each input. {input} is the file; without it, the file is standard input."""
    inputs: str | None = None
    """The folder of input files for the command."""
    variations: int | None = Field(default=None, ge=0, le=1_000_000)
    """How many varied inputs to add. Default: what fits in a few seconds."""
    tolerance: float = Field(default=0, ge=0, lt=1)
    """The relative difference that floats may show."""
    absolute_tolerance: float = Field(default=0, ge=0, allow_inf_nan=False)
    """The absolute difference that floats may show. Default, with tolerance: the round-off of the call's numbers."""

    @property
    def commands(self) -> list[str]:
        return [command for command in (self.record, self.command) if command]

    @field_validator("inputs")
    @classmethod
    def _inside(cls, inputs: str | None) -> str | None:
        if inputs is not None and (not inputs or inputs.startswith(("/", "~")) or ".." in PurePosixPath(inputs).parts):
            raise ValueError(f"{inputs!r} is not a folder inside the repository")
        if inputs and "\\" in inputs:
            raise ValueError(f"'{inputs}' has a backslash; separate folders with /")
        return inputs

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.record and (self.command or self.inputs):
            raise ValueError("give record, or command and inputs, but not both")
        if not self.record and not (self.command and self.inputs):
            raise ValueError("give record (for Python), or both command and inputs")
        return self
