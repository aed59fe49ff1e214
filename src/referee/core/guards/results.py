"""The `results` guard: does the candidate give the baseline's answers, on recorded and searched-for inputs?"""

from referee.configs.behaviour import GuardAction, GuardName
from referee.core.behaviour import line_coverage
from referee.core.behaviour.calls import key
from referee.core.behaviour.command_replayer import CommandReplayer
from referee.core.behaviour.outcome_pair import OutcomePair
from referee.core.behaviour.recording import reasons
from referee.core.guards.context import GuardContext
from referee.core.guards.guard import failed, passed, warned
from referee.core.model.behaviour import BehaviourEvidence, GuardResult
from referee.core.model.text import counted

RECORDED_TIME, VARIATION_TIME = 0.6, 0.4
"""Before measuring, the baseline may spend this many seconds on recorded calls, and on variations of them."""
FURTHER_RECORDED_TIME, SEARCH_TIME, SETTINGS_TIME = 0.5, 4.0, 0.2
"""A candidate that has won gets these as well."""
VERIFICATION_RECORDED_TIME = 4.0
_BEYOND_PYTHON = (".js", ".cjs", ".mjs", ".ts", ".sh", ".rb", ".php", ".java", ".kt", ".cs", ".ex")
"""A replayed Python call may start no process, so it cannot reach code of these kinds."""
_UNWATCHED_CODE = (*_BEYOND_PYTHON, ".rs", ".go", ".pyx", ".swift", ".zig", ".sql")


class ResultsGuard:
    name: GuardName = "results"
    default: GuardAction = "reject"
    question = "Does it give the same answers, on recorded, varied and edge inputs?"

    def skip_reason(self, context: GuardContext) -> str | None:
        return None

    def check(self, context: GuardContext) -> GuardResult:
        look = _screen if context.stage == "screening" else _search
        # Under the action `warn`, a candidate that differed before it was measured gets here again.
        counterexample = context.difference = context.difference or look(context)
        context.evidence = evidence = _evidence(context, counterexample)
        if counterexample:
            return failed(counterexample.summary(), counterexample.example())
        if effects := _new_import_effects(context):
            return failed(f"importing it now {' and '.join(effects)}, which the baseline does not")
        if evidence.is_empty:
            return warned(f"nothing that reaches the changed code was compared ({_counts(evidence)})")
        if at_limit := context.search.at_type_limit:
            return warned(f"it differs only at a type's limits: {at_limit.summary()}", at_limit.example())
        if evidence.reaching is None and any(path.endswith(_UNWATCHED_CODE) for path in context.change.paths):
            return passed(f"{_counts(evidence)}; which of them reach the change is not known")
        return passed(_counts(evidence))


def _screen(context: GuardContext) -> OutcomePair | None:
    search, settings = context.search, context.config.same_behaviour
    wanted = settings.variations if settings else None
    counterexample = search.compare_known(context.counterexamples, context.discoveries if wanted != 0 else ())
    counterexample = counterexample or search.compare_recorded(context.seconds(RECORDED_TIME))
    if wanted is None:
        return counterexample or search.compare_some_variations(context.seconds(VARIATION_TIME))
    return counterexample or search.compare_variations(wanted)


def _search(context: GuardContext) -> OutcomePair | None:
    search, settings = context.search, context.config.same_behaviour
    recorded_time = VERIFICATION_RECORDED_TIME if context.stage == "verification" else FURTHER_RECORDED_TIME
    counterexample = search.compare_recorded(context.seconds(recorded_time))
    counterexample = counterexample or search.compare_after_settings(context.seconds(SETTINGS_TIME))
    if settings and settings.variations is not None:
        return counterexample
    return counterexample or search.search(context.seconds(SEARCH_TIME))


def _new_import_effects(context: GuardContext) -> list[str]:
    if not context.corpus.python:
        return []
    baseline, candidate = context.python_replayers
    return sorted(set(candidate.imports().effects) - set(baseline.imports().effects))


def _evidence(context: GuardContext, counterexample: OutcomePair | None) -> BehaviourEvidence:
    search, change = context.search, context.change
    reaching = unexecuted = None
    if change.statements and context.corpus.python:
        executed = context.tester.candidate.executed
        unexecuted = change.unexecuted(executed)
        # What changes only at import, such as a table, may bear on any call.
        is_import_only = not change.functions and bool(executed)
        reaching = search.reaching_count or (search.recorded + search.varied if is_import_only else 0)
    elif isinstance(context.tester.candidate, CommandReplayer) and context.tester.candidate.coverage:
        unexecuted = line_coverage.unexecuted(context.tester.candidate.coverage)
        reaching = search.reaching_count
    elif context.corpus.python and any(path.endswith(_BEYOND_PYTHON) for path in change.paths):
        reaching = 0
    calls = [counterexample.call] if counterexample else context.tester.inherited[:3]
    return BehaviourEvidence(
        recorded=search.recorded,
        varied=search.varied,
        reaching=reaching,
        left_out=search.uncompared,
        unexecuted=unexecuted,
        checks_watched=False,
        witnesses=[key(call) for call in calls],
        discoveries=search.discoveries,
    )


def _counts(evidence: BehaviourEvidence) -> str:
    text = f"the same on {counted(evidence.recorded, 'input')} and {counted(evidence.varied, 'variation')}"
    if evidence.reaching:
        text += f", {evidence.reaching:,} of them seen to reach the change"
    if evidence.left_out:
        text += f"; left out: {reasons(evidence.left_out)}"
    return text


GUARD = ResultsGuard()
