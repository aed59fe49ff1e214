"""The typed form of `referee.yaml`."""

import math
import re
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from referee.configs.behaviour import Guards, SameBehaviour
from referee.configs.fields import (
    AnyCase,
    Command,
    Confidence,
    ConstraintField,
    Count,
    Dollars,
    Duration,
    GainField,
    OneOrMany,
    Profiler,
    Size,
    TargetField,
    YesOrNo,
)
from referee.configs.units import Better

Paths = Annotated[list[str], OneOrMany]
Workloads = Command | dict[str, Command]
PROPOSER_KINDS = ("patches", "command", "agent", "model")
MAX_FURTHER_OBJECTIVES = 7
EXPLORE_STALL = 20
"""Crossing a dip takes many trials without a gain."""
SHORT_FORMS = {"metric": "command", "service": "start", "scope": "edit"}
"""The key that a bare value stands for: `metric: make bench` is `metric: {command: make bench}`."""


class ConfigSection(BaseModel):
    """The base of every section. A field's docstring becomes its description in the JSON Schema."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class ScopeConfig(ConfigSection):
    """Which files a proposer may change. Patterns are gitignore-style."""

    edit: Paths = []
    """What may be changed. Default: everything that is not protected."""
    protect: Paths = []
    """What may not be changed. Wins over edit."""
    hide: Paths = []
    """Protected, and present only in verification."""
    markers: Annotated[bool, YesOrNo] = False
    """In a file that has them, only the lines between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END may change."""

    @field_validator("edit", "protect", "hide")
    @classmethod
    def _normalize_patterns(cls, patterns: list[str]) -> list[str]:
        normalized = []
        for pattern in patterns:
            if not pattern.strip() or ".." in PurePosixPath(pattern).parts:
                raise ValueError(f"{pattern!r} is not a path inside the repository")
            if re.search(r"\w\\(\w|$)|\\$", pattern):
                raise ValueError(f"'{pattern}' has a backslash; separate folders with /")
            if pattern in (".", "./"):
                normalized.append("**")
            else:
                normalized.append(re.sub(r"^\./", "/", pattern.strip()))
        return normalized


class FurtherObjective(ConfigSection):
    """Another value of the same runs, which a change may improve and must not make worse."""

    name: str = Field(min_length=1)
    """wall_time, cpu_time, peak_memory, or a name in the command's output."""
    better: Annotated[Better, AnyCase] | None = None
    """Which direction is a gain."""
    min_gain: GainField | None = None
    """The smallest change that counts, as a gain or as a regression. Default: 2%, or any change of an exact value."""


class Metric(ConfigSection):
    """What is measured, and how much of a gain counts."""

    command: Workloads
    """The benchmark, or a mapping from workload names to commands."""
    held_out: Workloads | None = None
    """Workloads that run only in verification."""
    name: str | None = None
    """wall_time, cpu_time, peak_memory, or a name in the command's output."""
    better: Annotated[Better, AnyCase] | None = None
    """Which direction is a gain."""
    min_gain: GainField | None = None
    """The smallest gain worth keeping: 5%, 5x or an amount. Default: 2%, or any improvement of an exact metric."""
    also: list[FurtherObjective] = []
    """More objectives. A change is kept if it gains on one and is not shown to regress on any."""
    gain_on: Annotated[Literal["overall", "any"], AnyCase] = "overall"
    """overall: the benchmarks' geometric mean must reach min_gain. any: one must, and none may regress by as much."""
    target: TargetField | None = None
    """Stop here: 90, "< 10ms", "p99 < 10ms", 13/15 or "all pass"."""
    format: str | None = None
    """The output's format, where it cannot be recognised."""
    file: str | None = None
    """A glob for the result file that the command writes."""
    benchmark: str | None = None
    """Which benchmark of the report to judge. Default: all of them, each as a workload."""
    regex: str | None = None
    """A regular expression whose first group is the value."""
    path: str | None = None
    """A JMESPath expression that picks the value from JSON."""
    warmup: int = Field(default=1, ge=0, le=100)
    """Unmeasured runs of each commit before its first pair."""
    confidence: Confidence = 0.99
    """The confidence level at which a gain must be significant for its candidate to be kept."""
    max_pairs: int = Field(default=60, ge=2, le=10_000)
    """The maximum number of pairs of runs for one verdict."""
    method: Annotated[Literal["auto", "solo", "shared", "exact", "single"], AnyCase] = "auto"
    """How the two commits are measured against each other."""
    held_out_needs: Annotated[Literal["gain", "no_loss"], AnyCase] | None = None
    """What the held-out workloads must show. Default: gain, or no_loss for an exact metric."""
    description: str | None = None
    """What the benchmark measures, in words for the report and the brief."""
    caveat: str | None = None
    """A weakness of the benchmark. It is a warning on every gain."""

    @field_validator("command", "held_out")
    @classmethod
    def _require_a_workload(cls, workloads: Workloads | None) -> Workloads | None:
        if workloads == {}:
            raise ValueError("name at least one workload, or give one command")
        return workloads

    @field_validator(
        "also", mode="before", json_schema_input_type=list[FurtherObjective | str] | FurtherObjective | str
    )
    @classmethod
    def _expand_bare_names(cls, also: object) -> object:
        objectives = also if isinstance(also, list) else [also]
        if len(objectives) > MAX_FURTHER_OBJECTIVES:
            raise ValueError(f"give at most {MAX_FURTHER_OBJECTIVES} further objectives, not {len(objectives)}")
        return [{"name": entry} if isinstance(entry, str) else entry for entry in objectives]

    @field_validator("regex")
    @classmethod
    def _require_valid_regex(cls, regex: str | None) -> str | None:
        try:
            re.compile(regex or "")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return regex

    @field_validator("file")
    @classmethod
    def _require_file_in_checkout(cls, file: str | None) -> str | None:
        if file is not None and (not file or file.startswith(("/", "~")) or ".." in PurePosixPath(file).parts):
            raise ValueError("give a path inside the checkout, so that each side writes its own")
        return file

    def workloads(self, held_out: bool = False) -> dict[str, str]:
        """Return the commands by workload name. A single command is named "tuning" or "held_out"."""
        commands = self.held_out if held_out else self.command
        if isinstance(commands, str):
            name = "held_out" if held_out else "tuning"
            return {name: commands}
        return dict(commands or {})


class BudgetConfig(ConfigSection):
    """When a series ends. Any limit may be "unlimited"; time limits left unset come from the baseline's timings."""

    trials: Count = 10
    """The maximum number of trials."""
    stall: Count = 3
    """Stop after this many trials in a row without a gain. With `search: explore`, the default is 20."""
    keeps: Count = Field(default_factory=lambda: math.inf)
    """Stop after this many keeps."""
    time: Duration | None = None
    """The time limit for the whole series, baseline and verification included, such as 45m."""
    reserve: Duration | None = None
    """The part of the time that is held back for verification."""
    trial_timeout: Duration | None = None
    """The time limit for one trial, the proposer's time included."""
    run_timeout: Duration | None = None
    """The time limit for one command."""
    cost: Dollars = Field(default_factory=lambda: math.inf)
    """How many US dollars the proposer and the challenger may spend."""
    tokens: Count = Field(default_factory=lambda: math.inf)
    """How many tokens the proposer and the challenger may use."""
    memory: Size | None = None
    """The memory limit for any one command. Default: 80% of the host's memory."""


class ProposerConfig(ConfigSection):
    """Where changes come from: one of patches, command, agent and model."""

    patches: str | None = None
    """A folder of *.patch and *.diff files, tried in name order."""
    command: Command | None = None
    """A command that edits a scratch copy."""
    agent: Annotated[Literal["claude", "codex", "gemini", "aider"], AnyCase] | None = None
    """A coding agent's command-line tool."""
    model: str | None = None
    """provider:name, for the built-in agent."""
    base_url: str | None = None
    """The model's endpoint, for a local or a compatible server."""
    args: Annotated[list[str], OneOrMany] = []
    """Extra arguments for the agent's command-line tool."""
    timeout: Duration = 900.0
    """The time limit for one proposal."""
    parallel: int = Field(default=1, ge=1, le=64)
    """How many trials are under way at once, each with a proposer in its own copy."""

    @model_validator(mode="after")
    def _require_at_most_one_kind(self) -> Self:
        given = [kind for kind in PROPOSER_KINDS if getattr(self, kind)]
        if len(given) > 1:
            raise ValueError(f"give one proposer, not {' and '.join(given)}")
        return self

    @property
    def kind(self) -> str | None:
        return next((kind for kind in PROPOSER_KINDS if getattr(self, kind)), None)


class ChallengerConfig(ProposerConfig):
    """Who tries to break the result: one of command, agent and model."""

    patches: SkipJsonSchema[str | None] = None
    timeout: Duration = 900.0
    """The time limit for one challenge."""
    parallel: int = Field(default=1, ge=1, le=64)
    """This has no effect: one challenger works at a time."""

    @model_validator(mode="after")
    def _require_an_agent(self) -> Self:
        if self.patches:
            raise ValueError("recorded patches cannot challenge a result; give command, agent or model")
        if not self.kind:
            raise ValueError("give command, agent or model; or `challenger: true`, for the proposer's own")
        return self


class Service(ConfigSection):
    """A server that runs from each checkout while the metric's command does."""

    start: Command
    """Starts the server on $REFEREE_PORT."""
    ready: Command | None = None
    """Exits 0 once the server is ready. Default: wait until the port answers."""


class Sandbox(ConfigSection):
    """Confinement with bubblewrap."""

    network: bool = False
    """Let candidate code use the network."""


class Workers(ConfigSection):
    """Other machines that judge. Commits and carried files reach them by the git remote."""

    pool: str = Field(min_length=1, pattern=r"^[^/%&<>]+$")
    """The name of a Prefect work pool."""


class Config(ConfigSection):
    """The settings of one series."""

    goal: str = ""
    """What the proposer should achieve."""
    repo: str | None = None
    """The repository's path or git URL. Default: the one that Referee is run in."""
    ref: str = "HEAD"
    """The commit, branch or tag that is the baseline."""
    workdir: str = ""
    """Where commands run; scope, carry, file and inputs are relative to it. Default: the repository's root."""
    setup: Command | None = None
    """Runs after each checkout, and is never timed."""
    carry: Paths = []
    """Untracked or ignored paths that the commands need. They are copied."""
    scope: ScopeConfig = ScopeConfig()
    metric: Metric
    service: Service | None = None
    same_output: Annotated[bool | Command, YesOrNo] = False
    """Both runs of every pair must print the same; or a command whose output is compared instead."""
    same_behaviour: SameBehaviour | None = None
    guards: Guards = {}
    """What a guard's finding does, by the guard's name: reject, warn or off."""
    checks: Annotated[list[Command], OneOrMany] = []
    """Commands that must exit 0."""
    constraints: Annotated[list[ConstraintField], OneOrMany] = []
    """Limits such as "peak_memory <= 64MB", or "cpu_time <= 1.1x" of the baseline's."""
    ties: Annotated[Literal["simpler", "discard", "keep"], AnyCase] = "simpler"
    """What becomes of a candidate that neither gains nor loses."""
    search: Annotated[Literal["greedy", "explore"], AnyCase] = "greedy"
    """greedy: every trial starts from the best. explore: a trial may start from a candidate that was not kept."""
    budget: BudgetConfig = Field(default=BudgetConfig(), validate_default=True)
    proposer: ProposerConfig = ProposerConfig()
    challenger: Annotated[bool | ChallengerConfig, YesOrNo] = False
    """A second agent that tries to break the result, or true for the proposer's own."""
    workers: Workers | None = None
    combine: Annotated[bool, YesOrNo] = True
    """Try changes together whose gains are significant, but each smaller than min_gain."""
    profile: Profiler | None = None
    """auto, off, or a command whose output goes into the brief. Default: auto, if the metric is a time."""
    notes: str | None = None
    """A file for the proposer, read afresh before each trial."""
    sandbox: Annotated[bool | Sandbox, YesOrNo] = False
    """Confine the proposer and candidate code."""
    branch: str | None = None
    """The series' branch. Default: autoresearch/<timestamp>."""
    commit_each: bool = True
    """One commit for each keep, or one in all."""
    fetch: bool = False
    """Update the ref from its remote first."""
    push: bool = False
    """Send the branch and the series' record to the remote."""
    start_from: Annotated[Literal["ref", "last_result"], AnyCase] = "ref"
    """last_result continues from the last confirmed result that is not yet merged."""
    on_finish: Command | None = None
    """Runs at the end, with the result's JSON on standard input."""

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        expanded = dict(data)
        for section, main_key in SHORT_FORMS.items():
            if isinstance(data.get(section), str | list):
                expanded[section] = {main_key: data[section]}
        return expanded

    def with_challenger_proposing(self) -> Self:
        """Swaps the two roles, so that whatever runs a proposer runs the challenger."""
        if isinstance(self.challenger, bool):
            return self
        former = ChallengerConfig.model_construct(**dict(self.proposer))  # Its keys still need protecting.
        return self.model_copy(update={"proposer": self.challenger, "challenger": former})

    @property
    def profile_command(self) -> str | None:
        """The user's own profiler, if there is one."""
        return None if self.profile in ("auto", "off") else self.profile

    @property
    def needs_model_keys(self) -> bool:
        """Whether the environment's model keys are an agent's, and so must be kept from candidate code."""
        return any(config.proposer.kind in ("agent", "model") for config in (self, self.with_challenger_proposing()))

    @field_validator("budget")
    @classmethod
    def _stall_later_when_exploring(cls, budget: BudgetConfig, info: ValidationInfo) -> BudgetConfig:
        if info.data.get("search") == "explore" and "stall" not in budget.model_fields_set:
            return budget.model_copy(update={"stall": EXPLORE_STALL})
        return budget

    @field_validator("challenger")
    @classmethod
    def _require_proposer_that_can_challenge(cls, challenger: object, info: ValidationInfo) -> object:
        if challenger is True and "proposer" in info.data and info.data["proposer"].patches:
            raise ValueError(
                "the proposer plays recorded patches, so it cannot challenge a result. "
                "Name a challenger in the config, such as `challenger: {agent: claude}`"
            )
        return challenger

    @field_validator("carry")
    @classmethod
    def _require_paths_in_repository(cls, paths: list[str]) -> list[str]:
        for path in paths:
            parts = PurePosixPath(path).parts
            if not parts or parts[0] in ("/", "~", ".git") or ".." in parts:
                raise ValueError(f"{path!r} is not a file or folder inside the repository")
        return [PurePosixPath(path).as_posix() for path in paths]
