"""Tells whether the seed changes nothing, in which case more seeds would only repeat the same runs."""

import subprocess

from referee.configs.loader import DEFAULT_NAMES
from referee.core.methods.pairing.comparison import Comparison

AGREEING_SEEDS = 4
_VARIABLE = "REFEREE_SEED"
_NO_MATCH = 1
_NEVER_RUN = (*DEFAULT_NAMES, "*.md")


def changes_nothing(comparison: Comparison) -> bool:
    """A benchmark that names the seed may have a rare bad one, however many others have agreed."""
    if not comparison.method.traits.noiseless or any(len(set(pairs)) > 1 for pairs in comparison.samples().values()):
        return False
    outputs = {(run.workload, run.digest) for run in comparison.candidate_runs()}
    if comparison.log.same_output and len(outputs) > len(comparison.workloads):
        return False
    return not _is_named(comparison)


def _is_named(comparison: Comparison) -> bool:
    config = comparison.config
    commands = [*comparison.workloads.values(), str(config.same_output), config.service.start if config.service else ""]
    if any(_VARIABLE in command for command in commands):
        return True
    return _is_in_commit(comparison) or _is_in_carried_files(comparison)


def _is_in_carried_files(comparison: Comparison) -> bool:
    """A file that cannot be read may name it too."""
    if not comparison.config.carry:
        return False
    search = ["grep", "-R", "-q", "-s", "-F", _VARIABLE, "--", *comparison.config.carry]
    return subprocess.call(search, cwd=comparison.executor.carried) != _NO_MATCH


def _is_in_commit(comparison: Comparison) -> bool:
    excluded = [f":(exclude,glob)**/{name}" for name in _NEVER_RUN]
    search = ("grep", "--files-with-matches", "--fixed-strings", _VARIABLE, comparison.candidate.commit)
    return bool(comparison.executor.repository.run(*search, "--", *excluded, check=False))
