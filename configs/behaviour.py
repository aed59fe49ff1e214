"""The `same_behaviour` section of `referee.yaml`."""

from pathlib import PurePosixPath
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from referee.configs.fields import Command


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

    @property
    def commands(self) -> list[str]:
        return [each for each in (self.record, self.command) if each]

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
