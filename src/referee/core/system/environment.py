"""The environment that the user's commands inherit."""

import os

from referee.core.system.git import LOCATION_VARIABLES

OWN_VARIABLES = "REFEREE_OWN_VARIABLES"
"""Lists the variables that Referee set for Prefect."""


def user_environment() -> dict[str, str]:
    """The user's own environment, less what Referee and Prefect's runner set."""
    own = {OWN_VARIABLES, *os.environ.get(OWN_VARIABLES, "").split(), *LOCATION_VARIABLES}
    return {name: value for name, value in os.environ.items() if name not in own and not name.startswith("PREFECT__")}
