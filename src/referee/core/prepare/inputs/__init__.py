"""Chooses what a prepared benchmark measures: which entry points, on which inputs, split into two workloads."""

from collections import defaultdict

from referee.core.behaviour.calls import Call
from referee.core.prepare.inputs import document_workloads, recorded_calls
from referee.core.prepare.inputs.documents import Document
from referee.core.prepare.inputs.entry_points import step_name
from referee.core.prepare.inputs.reach import Prober
from referee.core.prepare.inputs.repository_files import RepositoryFiles
from referee.core.prepare.workload import WorkloadPair

__all__ = ["Prober", "RepositoryFiles", "choose"]


def choose(
    calls: list[Call], samples: list[Document], files: RepositoryFiles, probe: Prober, *, from_tests: bool
) -> list[WorkloadPair]:
    """The user's samples come first. A real run is taken as it is, and the small inputs of tests are bettered."""
    settings = _global_settings(calls)
    # A seed draws single calls, so even a setting that another call puts back would stay changed.
    calls = [call for call in calls if settings.isdisjoint(map(step_name, call["steps"]))]
    calls = [call for call in calls if "most_yielded" not in call]  # an endless iterator has no time of its own
    if from_tests:  # tests provoke errors far more often than users do
        calls = [call for call in calls if not call["raises"]]
    if samples or from_tests:
        pairs = document_workloads.choose(calls, samples, files, probe)
        if pairs:
            return pairs
    if from_tests:
        calls = recorded_calls.like_real_use(calls, probe)
    return [recorded_calls.split(calls, from_tests=from_tests)]


def _global_settings(calls: list[Call]) -> set[str]:
    """Names what often changes the results of later calls. What also does much of the work fills a cache instead."""
    by_name: dict[str, list[Call]] = defaultdict(list)
    for call in calls:
        by_name[step_name(call["steps"][-1])].append(call)
    total = sum(call["seconds"] for call in calls)
    settings = set()
    for name, of_name in by_name.items():
        leaking = [call for call in of_name if call["leaks"]]
        if len(leaking) >= len(of_name) / 5 and sum(call["seconds"] for call in leaking) <= 0.15 * total:
            settings.add(name)
    return settings
