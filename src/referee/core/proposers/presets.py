"""The coding agents that `proposer.agent` can name."""

import math
import os
import re
import shutil
from pathlib import Path

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.proposers import aider, claude, codex, gemini
from referee.core.proposers.agent import Login

PRESETS = {each.PRESET.program: each.PRESET for each in (claude, codex, gemini, aider)}
_REFRESH_TOKEN = re.compile(rb'(?i)"refresh_?token"\s*:\s*"[^"]')


def check(name: str, config: Config) -> None:
    preset = PRESETS[name]
    if not shutil.which(name):
        raise SetupError(f"proposer.agent: `{name}` is not on the PATH. Install it with `{preset.install}`.")
    if not preset.reports_cost and not math.isinf(config.budget.cost):
        raise SetupError(f"{name} reports no dollars, so budget.cost cannot be enforced. Set budget.tokens instead.")
    if preset.check:
        preset.check(config)
    if config.sandbox and preset.login:
        _refuse_to_spend(preset.login, name)


def _refuse_to_spend(login: Login, name: str) -> None:
    """Nothing that a sandboxed agent writes is kept, so the login that it renews would be lost."""
    file = Path(os.environ.get(login.folder_variable) or Path.home() / login.folder) / login.file
    if any(map(os.environ.get, login.instead)) or not file.is_file():
        return
    if _REFRESH_TOKEN.search(file.read_bytes()):
        raise SetupError(
            f"In the sandbox, {name} would spend the single-use refresh token in {file}, which signs you out. "
            f"Set {' or '.join(login.instead[:2])}, or turn `sandbox` off."
        )
