"""The coding agents that `proposer.agent` can name."""

import math
import os
import re
import shutil
from pathlib import Path

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.proposers import aider, claude, codex, gemini
from referee.core.proposers.cli_agent import Login

PRESETS = {module.PRESET.program: module.PRESET for module in (claude, codex, gemini, aider)}
_REFRESH_TOKEN = re.compile(rb'(?i)"refresh_?token"\s*:\s*"[^"]')


def check(name: str, config: Config) -> None:
    """Refuse a set-up in which the named agent cannot work."""
    preset = PRESETS[name]
    if not shutil.which(name):
        raise SetupError(f"proposer.agent: `{name}` is not on the PATH. Install it with `{preset.install}`.")
    if not preset.reports_cost and not math.isinf(config.budget.cost):
        raise SetupError(f"{name} reports no dollars, so budget.cost cannot be enforced. Set budget.tokens instead.")
    if preset.check:
        preset.check(config)
    if config.sandbox and preset.login:
        _refuse_single_use_login(preset.login, name)


def _refuse_single_use_login(login: Login, name: str) -> None:
    """Refuse a login that a sandboxed agent would renew. Its writes are not kept, so the new one would be lost."""
    file = Path(os.environ.get(login.folder_variable) or Path.home() / login.folder) / login.file
    if any(map(os.environ.get, login.key_variables)) or not file.is_file():
        return
    if _REFRESH_TOKEN.search(file.read_bytes()):
        raise SetupError(
            f"In the sandbox, {name} would use up the single-use refresh token in {file}, which signs you out. "
            f"Set {' or '.join(login.key_variables[:2])}, or turn `sandbox` off."
        )
