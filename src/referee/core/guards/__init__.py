"""The guards: general questions about a candidate's behaviour, each in a file of its own."""

from referee.core.guards import (
    api,
    challenger,
    diagnostics,
    native,
    repeats,
    results,
    retention,
    scale,
    startup,
    state,
    threads,
    usage,
)
from referee.core.guards.guard import Guard

BEFORE_MEASURING: tuple[Guard, ...] = (results.GUARD,)
"""These screen every candidate. A failure of theirs is `output_changed`, and of any other `side_effect`."""
ALL: tuple[Guard, ...] = (
    *BEFORE_MEASURING,
    state.GUARD,
    usage.GUARD,
    threads.GUARD,
    api.GUARD,
    diagnostics.GUARD,
    scale.GUARD,
    retention.GUARD,
    startup.GUARD,
    repeats.GUARD,
    native.GUARD,
    challenger.GUARD,
)
"""These examine a candidate that would be kept, and the result in verification."""
OWN_SWITCHES: dict[Guard, str] = {challenger.GUARD: "challenger"}
"""Each of these is turned on by a config key of its own. `same_behaviour` turns on the rest."""
