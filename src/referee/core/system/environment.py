"""The environment that the user's commands inherit."""

import os

from referee.core.system.git import LOCATION_VARIABLES

OWN_VARIABLES = "REFEREE_OWN_VARIABLES"
"""This variable lists the names of those that Referee set for Prefect."""
_SAVED_PREFIX = "REFEREE_REPLACED_"
"""The user's value of a variable that Referee overwrote is kept under its name with this prefix."""


def set_own_variables(variables: dict[str, str]) -> None:
    """Set variables for Referee and Prefect alone. The user's commands still get the values from before."""
    own = set(os.environ.get(OWN_VARIABLES, "").split())
    saved = {_SAVED_PREFIX + name: os.environ[name] for name in variables.keys() - own if name in os.environ}
    os.environ.update(saved | variables | {OWN_VARIABLES: " ".join({*own, *variables})})


def user_environment() -> dict[str, str]:
    """Return the environment as the user set it, without what Referee and Prefect's runner added."""
    own = {OWN_VARIABLES, *os.environ.get(OWN_VARIABLES, "").split(), *LOCATION_VARIABLES}
    return {
        name.removeprefix(_SAVED_PREFIX): value
        for name, value in os.environ.items()
        if name not in own and not name.startswith("PREFECT__")
    }
