"""Chooses what a prepared benchmark measures: which entry points, on which inputs, split into two workloads."""

from referee.core.behaviour.calls import Call
from referee.core.prepare.inputs import document_workloads, recorded_calls
from referee.core.prepare.inputs.documents import Document
from referee.core.prepare.inputs.reach import Prober
from referee.core.prepare.inputs.repository_files import RepositoryFiles
from referee.core.prepare.workload import WorkloadPair

__all__ = ["Prober", "RepositoryFiles", "choose"]


def choose(
    calls: list[Call], samples: list[Document], files: RepositoryFiles, probe: Prober, *, from_tests: bool
) -> list[WorkloadPair]:
    """The user's samples come first. A real run is taken as it is, and the small inputs of tests are bettered."""
    settings = {_name(call["steps"][-1]) for call in calls if call["leaks"]}
    # A seed draws single calls, so even a setting that another call puts back would stay changed.
    calls = [call for call in calls if settings.isdisjoint(map(_name, call["steps"]))]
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


def _name(step: Call) -> object:
    return step.get("call") or step.get("method") or step.get("get")
