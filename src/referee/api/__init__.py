"""The public Python API. What `__all__` names is a promise; every other module of Referee may change."""

from referee.api._calls import compare, load, run
from referee.api._results import Series, Verdict
from referee.configs.errors import SetupError

__all__ = ["Series", "SetupError", "Verdict", "compare", "load", "run"]
