"""The steps of judging that run the guards, and turn their results into a discard or into warnings."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from referee.configs.behaviour import SameBehaviour
from referee.configs.errors import SetupError
from referee.core import guards
from referee.core.behaviour import changed_code, corpus, executed_lines, line_coverage
from referee.core.behaviour.corpus import Corpus
from referee.core.behaviour.replayer import Version
from referee.core.guards import runner
from referee.core.guards.context import GuardContext, Stage
from referee.core.guards.guard import Guard
from referee.core.judging import shared_recordings
from referee.core.judging.context import JudgingContext
from referee.core.judging.local_executor import build_key
from referee.core.methods.pairing.comparison import new_seed
from referee.core.methods.pairing.executor import Executor, Side
from referee.core.model.behaviour import BehaviourEvidence
from referee.core.model.verdicts import Discard
from referee.core.system import progress


def version(executor: Executor, side: Side) -> Version:
    return Version(side.commit, partial(executor.place, side, 0))


def load_corpus(executor: Executor, baseline: Side) -> Corpus:
    """Records once on each host. A corpus that was made with the hidden paths never serves a trial."""
    evaluator, config, folder = executor.evaluator, executor.evaluator.config, executor.folder
    # A guard that is named without same_behaviour gets its inputs from the checks, or from the benchmark.
    inputs = config.same_behaviour or SameBehaviour(record=[*config.checks, *config.metric.workloads().values()][0])
    key = hashlib.sha256(f"{baseline.tree} {evaluator.fingerprint} {build_key(evaluator)}".encode()).hexdigest()[:16]
    of_trials, own = (folder.parent / f"calls-{name}-{key}.json" for name in ("trials", folder.name))
    for file in (of_trials, own) if inputs.record else (own,):
        with suppress(OSError, ValueError):
            return Corpus(**json.loads(file.read_text()))
    recorded = shared_recordings.load(evaluator, executor.repository)
    if not recorded:
        editable = shared_recordings.recorded_files(evaluator, executor.repository)
        recorded = corpus.build(inputs, version(executor, baseline), editable)
    for stale in own.parent.glob(f"calls-{folder.name}-*.json"):
        stale.unlink()
    own.write_text(recorded.to_json())
    return recorded


def screen(context: JudgingContext) -> None:
    """Runs the guards that every candidate must pass before it is measured."""
    context.guard_results = runner.not_yet_run(context.config)
    _run(context, guards.BEFORE_MEASURING, "screening")


def examine(context: JudgingContext) -> None:
    """Runs every guard on a candidate that would be kept, or on a result in verification."""
    if context.holds or context.request.purpose == "blame":
        _run(context, guards.ALL, "verification" if context.request.verifies else "keep")


def _run(context: JudgingContext, chosen: Sequence[Guard], stage: Stage) -> None:
    enabled = [guard for guard in chosen if runner.is_enabled(guard, context.config)]
    if not enabled:
        return
    shared = context.guard_context = context.guard_context or _new_guard_context(context)
    shared.stage = stage
    with shared.replaying():
        for guard in enabled:
            progress.step(f"guarding: {guard.name}")
            result = context.guard_results[guard.name] = runner.run(guard, shared)
            context.behaviour = shared.evidence
            if result.status == "failed" and guard in guards.BEFORE_MEASURING:
                raise Discard("output_changed", result.detail, result.example, shared.candidate.commit, shared.seed)
    failures = [result for result in context.guard_results.values() if result.status == "failed"]
    if failures:
        detail = "; ".join(f"{result.name}: {result.detail}" for result in failures)
        examples = "\n\n".join(result.example for result in failures if result.example)
        raise Discard("side_effect", detail, examples, shared.candidate.commit, shared.seed)


def _new_guard_context(context: JudgingContext) -> GuardContext:
    request, executor = context.request, context.executor
    reference, candidate = context.sides
    is_on_baseline = request.reference == request.evaluator.baseline
    baseline = reference if is_on_baseline else executor.side(request.evaluator.baseline, reference, candidate)
    return GuardContext(
        config=context.config,
        repository=executor.repository,
        baseline=version(executor, baseline),
        candidate=version(executor, candidate),
        parent=None if is_on_baseline or request.verifies else version(executor, reference),
        load_corpus=partial(_corpus_for_guards, executor, baseline),
        untimed_place=executor.untimed_place,
        time_left=executor.time_left,
        # Guards sample their inputs, so the search for the keep at fault takes the seed that showed the fault.
        seed=(request.seed or new_seed()) if request.verifies else int(candidate.tree[:8], 16),
        counterexamples=request.witnesses,
        discoveries=request.discoveries,
        challenge=request.challenge,
    )


def _corpus_for_guards(executor: Executor, baseline: Side) -> Corpus:
    try:
        return load_corpus(executor, baseline)
    except SetupError:
        if executor.evaluator.config.same_behaviour:
            raise
        raise runner.CannotRun("it has no inputs: set same_behaviour") from None


def unexecuted_lines(context: JudgingContext) -> None:
    """Runs the checks again, watched, for the changed lines of Python and JavaScript that no replay reached."""
    request, executor, config, evidence = context.request, context.executor, context.config, context.behaviour
    commands = [*config.checks, *(config.metric.workloads().values() if config.same_output else ())]
    if not context.holds or not commands:
        return
    change = changed_code.between(executor.repository, request.reference, request.candidate)
    if evidence and evidence.unexecuted is not None and config.same_behaviour:
        unexecuted = evidence.unexecuted
        javascript = line_coverage.of_javascript(unexecuted)
    else:
        unexecuted = change.unexecuted(set()) | ((evidence and evidence.unexecuted) or {})
        javascript = line_coverage.of_javascript(change.added)
    coverage = {(path, number): False for path, numbers in unexecuted.items() for number in numbers}
    python = {path: numbers for path, numbers in unexecuted.items() if path in change.statements}
    if not python and not javascript:
        return
    progress.step("looking for changed lines that nothing executes")
    deadline = executor.now() + executor.time_left() / 4
    for command in commands:
        with executor.place(context.sides[1], 0) as place:
            timeout = max(min(deadline - executor.now(), place.shell.run_timeout), 0.01)
            seen, is_whole = executed_lines.watch(place, command, python, javascript, timeout)
        coverage = line_coverage.merged(coverage, seen)
        if coverage and all(coverage.values()):
            break
        if not is_whole:
            return
    if coverage:
        update = {"unexecuted": line_coverage.unexecuted(coverage), "checks_watched": True}
        context.behaviour = (evidence or BehaviourEvidence()).model_copy(update=update)
