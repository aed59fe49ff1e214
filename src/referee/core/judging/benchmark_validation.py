"""Shows that the benchmark runs the checkout's own code: with the editable files broken, it must not work as before."""

import re

from referee.configs.errors import SetupError
from referee.core.evaluator import build_metric
from referee.core.evaluator.metric import ChosenMetric
from referee.core.judging.local_executor import LocalExecutor
from referee.core.methods.pairing import runs
from referee.core.methods.pairing.executor import Side
from referee.core.methods.pairing.runs import Run
from referee.core.model.text import one_line
from referee.core.model.verdicts import Discard
from referee.core.model.warnings import VerdictWarning, WarningKind

BROKEN = b")]} broken on purpose, to see that the benchmark notices '\"\n"
_FIX = (
    "An editable install, an absolute path or a shared build folder may point elsewhere. Use relative paths, and "
    "give each checkout its own code: `setup: uv sync` with `uv run ...`, or `PYTHONPATH=src` in the command."
)


def set_up_broken(executor: LocalExecutor, side: Side) -> bool:
    """Sets up a broken checkout. Done before the real one, so that a shared build ends up holding the real code."""
    checkout, scope = executor.checkouts[side.slot], executor.evaluator.scope
    checkout.wipe()
    checkout.load(side.commit)
    checkout.add_git_dir(side.commit)
    editable = [checkout.path / path for path in checkout.tracked if not scope.protection(path)]
    editable = [file for file in editable if file.is_file() and not file.is_symlink()]
    for file in editable:
        file.write_bytes(BROKEN)
    if editable and executor.config.setup:
        with executor.shell.at(checkout.path) as place:
            place.run(executor.config.setup)
    checkout.mark_clean(side.tree)
    return bool(editable)


def require_noticed(
    executor: LocalExecutor, side: Side, metric: ChosenMetric, seed: int, baseline: list[Run]
) -> list[VerdictWarning]:
    """Refuses a benchmark that works as before on the broken checkout. One workload that notices is enough."""
    for run in baseline:
        if not metric.choice and build_metric.did_nothing(run.output):
            message = one_line(run.output, 200)
            raise SetupError(
                f"The metric times a build that is already up to date: it says `{message}`. {build_metric.FIX}"
            )
    for run, command in zip(baseline, executor.config.metric.workloads().values(), strict=True):
        try:
            execution = executor.execute([side], command, seed)[0]
            choice = metric.choices.get(run.workload)
            if _differ(
                run, runs.read(execution, run.workload, metric.name, choice, side.commit, executor.config), metric
            ):
                return []
        except Discard:
            return []
    if metric.choice and not metric.is_time and not any(value for run in baseline for value in run.values().values()):
        return [VerdictWarning(kind=WarningKind.METRIC_IGNORES_CODE, detail=metric.name)]
    raise SetupError(
        "The benchmark does not run the checkout's code: it works as before with every editable file broken. "
        f"{_FIX} Check also that the scope names the code that the benchmark runs."
    )


def require_own_imports(executor: LocalExecutor, side: Side, seed: int) -> None:
    """A broken helper can hide that the library itself comes from the user's tree. Python's bytecode cache tells."""
    scope, root = executor.evaluator.scope, executor.repository.root
    tracked = executor.checkouts[side.slot].tracked
    modules = {path for path in tracked if path.endswith(".py") and not scope.protection(path)}
    if not modules or executor.config.service:
        return
    with executor.place(side, seed) as place:
        mirror, command = place.temporary / "imported", next(iter(executor.config.metric.workloads().values()))
        place.run(f'unset PYTHONDONTWRITEBYTECODE; export PYTHONPYCACHEPREFIX="$TMPDIR/imported"; {command}')
        mirrored = mirror / root.relative_to("/")
        cached = (file.relative_to(mirrored) for file in mirrored.rglob("*.pyc"))
        foreign = modules.intersection(f"{file.with_name(file.name.split('.')[0])}.py" for file in cached)
    if foreign:
        raise SetupError(f"The benchmark imports {min(foreign)} from {root}, not from the checkout. {_FIX}")


def _differ(run: Run, broken: Run, metric: ChosenMetric) -> bool:
    if run.silent != broken.silent or run.reading.sanity_counts != broken.reading.sanity_counts:
        return True
    if metric.choice and not metric.is_time:
        return run.values() != broken.values()
    # Output that holds a timestamp always differs, so for a time only a far shorter run or a new complaint counts.
    faster = broken.outside["wall_time"] < run.outside["wall_time"] / 4
    return run.output != broken.output and (faster or _without_digits(run.output) != _without_digits(broken.output))


def _without_digits(text: str) -> str:
    return re.sub(r"[\d.]+(e-?\d+)?", "0", text)
