"""Commits with a planted fault. Referee makes them where it sees Python run; for other code, a proposer wrote them."""

import random
from collections import Counter
from dataclasses import dataclass, field

from referee.core.behaviour import injection
from referee.core.behaviour.injected.public_names import source_of
from referee.core.behaviour.recording import is_source
from referee.core.judging.local_executor import LocalExecutor
from referee.core.prepare import mutants
from referee.core.prepare.request import PLANTS, PrepareRequest
from referee.core.system.git import GitError, Repository

WRONG = 6


@dataclass
class Plants:
    slower: str | None = None
    wrong: list[str] = field(default_factory=list)
    share: float | None = None
    """Of the benchmark's CPU time that is spent under editable code, where it could be sampled."""


def plant(job: PrepareRequest, bench: LocalExecutor) -> Plants:
    repository, scope = bench.repository, bench.evaluator.scope
    files = repository.files(job.baseline)
    sources = [path for path in files if is_source(path) and not scope.protection(path)]
    lines, outermost, total = set[tuple[str, int]](), dict[tuple[str, int], float](), 0.0
    for command in bench.config.metric.workloads().values() if sources else ():
        with bench.place(bench.side(job.baseline), 1) as place:
            request, root = {"start": "sampler", "editable": sources}, str(place.folder.resolve())
            outcome, folder = injection.run_hooked(place, command, request, bench.shell.run_timeout)
            total += outcome.cpu_time
            for seconds, stack in injection.read(folder, "*.samples"):
                frames = [(source_of(file, root, sources) or "", line, first) for file, line, first in stack]
                lines.update((path, line) for path, line, _ in frames)
                if entry := next(((path, first) for path, _, first in frames if first), frames and ("", 0)):
                    outermost[entry] = outermost.get(entry, 0) + seconds
    if not lines:
        return _from_patches(job, repository)
    texts = {path: repository.blob(files[path][1]) for path in sorted({path for path, _ in lines})}
    hot = [entry for entry, _ in Counter(outermost).most_common(8) if entry[0]]
    slowed = {path: mutants.slowed(texts[path], [first for each, first in hot if each == path]) for path, _ in hot}
    every = [(path, line, new) for path in texts for line, new in mutants.one_line_changes(texts[path])]
    random.Random(0).shuffle(every)
    every.sort(key=lambda each: each[:2] not in lines)  # those that were seen to run come first
    wrong = [with_files(repository, job.baseline, {path: new}) for path, _, new in every[:WRONG]]
    slower = with_files(repository, job.baseline, slowed) if slowed else None
    return Plants(slower, wrong, min(sum(outermost.values()) / total, 1))


def with_files(repository: Repository, parent: str, files: dict[str, bytes]) -> str:
    modes = repository.files(parent)
    with repository.index(parent) as env:
        for path, content in files.items():
            blob = repository.text("hash-object", "-w", "--stdin", stdin=content)
            repository.run("update-index", "--cacheinfo", modes[path][0], blob, path, env=env)
        return repository.commit(repository.text("write-tree", env=env), parent, "Planted")


def _from_patches(job: PrepareRequest, repository: Repository) -> Plants:
    found = Plants()
    for patch in sorted((job.folder / PLANTS).glob("*.patch"))[: WRONG + 1]:
        with repository.index(job.baseline) as env:
            try:
                repository.run("apply", "--cached", "--recount", stdin=patch.read_bytes(), env=env)
            except GitError:
                continue
            commit = repository.commit(repository.text("write-tree", env=env), job.baseline, "Planted")
        if patch.stem == "slower":
            found.slower = commit
        else:
            found.wrong.append(commit)
    return found
