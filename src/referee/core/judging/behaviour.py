"""The steps that guard behaviour: `same_behaviour`, and finding the changed lines that nothing executed."""

import hashlib
import secrets
from contextlib import suppress
from functools import partial

from referee.core.behaviour import calls, changes, corpus
from referee.core.behaviour.corpus import Corpus
from referee.core.behaviour.differential import Comparer
from referee.core.behaviour.replayer import Version
from referee.core.judging.context import JudgingContext
from referee.core.judging.local_executor import LocalExecutor, build_key
from referee.core.methods.pairing.executor import Side
from referee.core.model.behaviour import Guarded
from referee.core.model.verdicts import Discard
from referee.core.system import progress

TRIAL_TIME, VERIFICATION_TIME = 0.7, 4.0
"""Seconds that one side may spend on the recorded calls, and again on their variations."""


def corpus_of(bench: LocalExecutor, baseline: Side) -> Corpus:
    """Recorded once on each host. One that was made with the hidden paths never serves a trial."""
    evaluator, config = bench.evaluator, bench.config.same_behaviour
    assert config
    key = hashlib.sha256(f"{baseline.tree} {evaluator.fingerprint} {build_key(evaluator)}".encode()).hexdigest()[:16]
    open_, own = (bench.folder.parent / f"calls-{folder}-{key}.json" for folder in ("trials", bench.folder.name))
    for file in (open_, own) if config.record else (own,):
        with suppress(OSError, ValueError):
            return corpus.loads(file.read_text())
    progress.step("recording the baseline's behaviour")
    editable = [path for path in bench.repository.files(baseline.commit) if not evaluator.scope.protection(path)]
    found = corpus.build(config, _version(bench, baseline), editable)
    for stale in own.parent.glob(f"calls-{bench.folder.name}-*.json"):
        stale.unlink()
    own.write_text(corpus.dumps(found))
    return found


def same_behaviour(context: JudgingContext) -> None:
    """Against the baseline, not the best, so that small differences cannot add up."""
    request, bench, config = context.request, context.executor, context.config.same_behaviour
    if not config or not isinstance(bench, LocalExecutor):
        return
    reference, candidate = context.sides
    on_baseline = request.reference == request.evaluator.baseline
    baseline = reference if on_baseline else bench.side(request.evaluator.baseline, reference, candidate)
    known, change = corpus_of(bench, baseline), changes.between(bench.repository, request.reference, request.candidate)
    progress.step("comparing behaviour")
    seed = secrets.randbits(64) if request.verifies else int(candidate.tree, 16)
    comparer = Comparer(config, known, _version(bench, baseline), _version(bench, candidate), change, seed)
    seconds = min(VERIFICATION_TIME if request.purpose == "tuning" else TRIAL_TIME, bench.time_left() / 20)
    # A difference that an earlier keep brought is not this candidate's. Verification will meet it, and find that keep.
    parent = None if on_baseline or request.verifies else _version(bench, reference)
    found = comparer.find(seconds, request.witnesses, parent)
    if not found and request.purpose == "tuning":
        found = comparer.find_after_leaks(seconds / 2)
    context.behaviour = Guarded(
        **comparer.compared,
        left_out=+comparer.left_out,
        unexecuted=changes.without(change.statements, comparer.executed) if change.statements else None,
        witnesses=[calls.key(call) for call in ([found.call] if found else comparer.inherited)],
    )
    if found:
        raise Discard("output_changed", found.line(), found.lines(), candidate.commit)


def unexecuted(context: JudgingContext) -> None:
    """Runs the checks again, watched, for the lines that no replay reached. The run that judges is never watched."""
    request, bench, config, so_far = context.request, context.executor, context.config, context.behaviour
    commands = [*config.checks, *(config.metric.workloads().values() if config.same_output else ())]
    if not commands or not isinstance(bench, LocalExecutor):
        return
    left = (
        so_far.unexecuted
        if so_far
        else changes.between(bench.repository, request.reference, request.candidate).statements
    )
    if not left:
        return
    progress.step("looking for changed lines that nothing executes")
    ends = bench.now() + min(bench.time_left() / 4, bench.shell.run_timeout)
    for command in commands:
        with bench.place(context.sides[1], 0) as place:
            left = left and changes.unexecuted(place, command, left, max(ends - bench.now(), 0.01))
    context.behaviour = (so_far or Guarded()).model_copy(update={"unexecuted": left})


def _version(bench: LocalExecutor, side: Side) -> Version:
    return partial(bench.place, side, 0)
