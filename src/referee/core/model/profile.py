"""Where one commit spends its time."""

from referee.core.model.values import FrozenModel, Redacted


class HotLine(FrozenModel):
    path: str
    number: int
    function: str
    source: Redacted
    share: float
    """This includes what the line calls outside the editable code."""


class HotFunction(FrozenModel):
    path: str
    """This is the source file, or the program if that was built without debugging information."""
    name: str
    own_share: float
    """This includes what the function calls outside the editable code."""
    total_share: float | None = None
    """This includes everything that the function calls. It is None if the profiler records no stacks."""


class Profile(FrozenModel):
    """The hottest editable code, by one profiler. Each share is a fraction of all that the benchmark's command did."""

    tool: str
    editable_share: float
    functions: list[HotFunction]
    lines: list[HotLine]
    remark: str = ""
    """This says what a reader must know about the profiler's limits."""


class StoredProfile(FrozenModel):
    """What profiling one commit gave: the output of the user's own command, or a profile for each language."""

    output: str = ""
    profiles: list[Profile] = []
