"""The environment that the user's commands inherit."""

import os

from referee.core.system.git import LOCATION_VARIABLES

OWN_VARIABLES = "REFEREE_OWN_VARIABLES"
"""Lists the variables that Referee set for Prefect."""
_REPLACED = "REFEREE_REPLACED_"


def set_own_variables(variables: dict[str, str]) -> None:
    """Sets them for Referee and Prefect. Users' commands get what was there before."""
    own = set(os.environ.get(OWN_VARIABLES, "").split())
    before = {_REPLACED + name: os.environ[name] for name in variables.keys() - own if name in os.environ}
    os.environ.update(before | variables | {OWN_VARIABLES: " ".join({*own, *variables})})


def user_environment() -> dict[str, str]:
    """The user's own environment, less what Referee and Prefect's runner set."""
    own = {OWN_VARIABLES, *os.environ.get(OWN_VARIABLES, "").split(), *LOCATION_VARIABLES}
    return {
        name.removeprefix(_REPLACED): value
        for name, value in os.environ.items()
        if name not in own and not name.startswith("PREFECT__")
    }
