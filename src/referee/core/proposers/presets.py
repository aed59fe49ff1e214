"""The coding agents that `proposer.agent` can name."""

import math
import shutil

from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.proposers import aider, claude, codex, gemini

PRESETS = {each.PRESET.program: each.PRESET for each in (claude, codex, gemini, aider)}


def check(name: str, config: Config) -> None:
    preset = PRESETS[name]
    if not shutil.which(name):
        raise SetupError(f"proposer.agent: `{name}` is not on the PATH. Install it with `{preset.install}`.")
    if not preset.reports_cost and not math.isinf(config.budget.cost):
        raise SetupError(f"{name} reports no dollars, so budget.cost cannot be enforced. Set budget.tokens instead.")
    if preset is aider.PRESET:
        aider.check(config)
