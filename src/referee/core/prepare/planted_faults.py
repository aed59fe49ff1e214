"""Commits with a planted fault. Referee makes them where it sees Python run; for other code, a proposer wrote them."""

import random
from collections import Counter
from dataclasses import dataclass, field

from referee.core.behaviour import injection
from referee.core.behaviour.injected.public_names import source_of
from referee.core.behaviour.recording import is_source
from referee.core.judging.local_executor import LocalExecutor
from referee.core.prepare import source_mutation
from referee.core.prepare.request import PLANTS, PrepareRequest
from referee.core.system.git import GitError, Repository

WRONG_COMMITS, SLOWED_FUNCTIONS = 6, 20


@dataclass
class PlantedFaults:
    slower: str | None = None
    added_work: float = 1.0
    """The slower commit adds this share to the time that is spent in editable code."""
    wrong: list[str] = field(default_factory=list)
    editable_share: float | None = None
    """This much of the benchmark's CPU time is spent under editable code, where it could be sampled."""


@dataclass
class _Samples:
    lines: set[tuple[str, int]] = field(default_factory=set)
    entry_points: dict[tuple[str, int], float] = field(default_factory=dict)
    """These are the seconds under each outermost editable function, by its file and first line."""
    editable_seconds: float = 0.0
    total_seconds: float = 0.0


def plant(job: PrepareRequest, executor: LocalExecutor) -> PlantedFaults:
    repository = executor.repository
    files = repository.files(job.baseline)
    sources = list(filter(is_source, executor.evaluator.editable_files(repository, job.baseline)))
    samples = _sample(job, executor, sources) if sources else _Samples()
    if not samples.lines:
        return _from_patches(job, repository)
    texts = {path: repository.blob(files[path][1]) for path in sorted({path for path, _ in samples.lines})}

    hottest: dict[str, list[int]] = {}
    slowed_seconds = 0.0
    for (path, first_line), seconds in Counter(samples.entry_points).most_common(SLOWED_FUNCTIONS):
        slowed_seconds += seconds
        hottest.setdefault(path, []).append(first_line)
    slowed = {path: source_mutation.slowed(texts[path], first_lines) for path, first_lines in hottest.items()}

    mutants = [(path, line, new) for path in texts for line, new in source_mutation.one_line_changes(texts[path])]
    random.Random(0).shuffle(mutants)
    mutants.sort(key=lambda mutant: mutant[:2] not in samples.lines)  # those that were seen to run come first
    return PlantedFaults(
        slower=commit_with(repository, job.baseline, slowed) if slowed else None,
        added_work=source_mutation.ADDED_WORK * slowed_seconds / max(sum(samples.entry_points.values()), 1e-9),
        wrong=[commit_with(repository, job.baseline, {path: new}) for path, _, new in mutants[:WRONG_COMMITS]],
        editable_share=min(samples.editable_seconds / samples.total_seconds, 1),
    )


def _sample(job: PrepareRequest, executor: LocalExecutor, sources: list[str]) -> _Samples:
    samples = _Samples()
    for command in executor.config.metric.workloads().values():
        with executor.place(executor.side(job.baseline), 1) as place:
            request, root = {"start": "stack_sampler", "editable": sources}, str(place.folder.resolve())
            outcome, folder = injection.run_hooked(place, command, request, executor.shell.run_timeout)
            samples.total_seconds += outcome.cpu_time
            for seconds, stack, *_ in injection.read(folder, "*.samples"):
                frames = [(source_of(file, root, sources) or "", line, first) for file, line, first, _ in stack]
                samples.lines.update((path, line) for path, line, _ in frames)
                samples.editable_seconds += seconds if frames else 0
                if entry := next(((path, first) for path, _, first in frames if first), None):
                    samples.entry_points[entry] = samples.entry_points.get(entry, 0) + seconds
    return samples


def commit_with(repository: Repository, parent: str, files: dict[str, bytes]) -> str:
    modes = {path: mode for path, (mode, _) in repository.files(parent).items()}
    with repository.index(parent) as env:
        for path, content in files.items():
            blob = repository.text("hash-object", "-w", "--stdin", stdin=content)
            repository.run("update-index", "--add", "--cacheinfo", modes.get(path, "100644"), blob, path, env=env)
        return repository.commit(repository.text("write-tree", env=env), parent, "Planted")


def _from_patches(job: PrepareRequest, repository: Repository) -> PlantedFaults:
    faults = PlantedFaults()
    for patch in sorted((job.folder / PLANTS).glob("*.patch"))[: WRONG_COMMITS + 1]:
        with repository.index(job.baseline) as env:
            try:
                repository.run("apply", "--cached", "--recount", stdin=patch.read_bytes(), env=env)
            except GitError:
                continue
            commit = repository.commit(repository.text("write-tree", env=env), job.baseline, "Planted")
        if patch.stem == "slower":
            faults.slower = commit
        else:
            faults.wrong.append(commit)
    return faults
