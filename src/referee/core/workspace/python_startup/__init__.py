"""Runs a script of Referee's at the start of every Python process of a command, through `sitecustomize`."""

import re
import shlex
import shutil
from pathlib import Path

VARIABLES = ("PYTHONPATH", "REFEREE_HOOK", "REFEREE_STARTUP")
"""The hook sets these in the command's environment."""
_OWN_FOLDER = Path(__file__).parent
_SETS_PATH = re.compile(r"(?<![\w$])PYTHONPATH=")


def hooked(command: str, script: Path, folder: Path = _OWN_FOLDER) -> str:
    """Gives the command behind a line that installs the hook. It holds also where the command sets PYTHONPATH itself.

    The script runs under the name `referee_startup`. A `folder` gets a copy of the hook, and is on the script's path.
    """
    if folder != _OWN_FOLDER:
        shutil.copy(_OWN_FOLDER / "sitecustomize.py", folder)
    own = f"export REFEREE_HOOK={shlex.quote(str(folder))} REFEREE_STARTUP={shlex.quote(str(script))}"
    path = 'export PYTHONPATH="$REFEREE_HOOK${PYTHONPATH:+:$PYTHONPATH}"'
    return f"{own}; {path}; {_SETS_PATH.sub('PYTHONPATH=${REFEREE_HOOK}:', command)}"
