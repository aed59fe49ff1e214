"""Shows that the benchmark runs the checkout's own code: with the editable files broken, it must not work as before."""

import contextlib
import re

from referee.configs.errors import SetupError
from referee.core.evaluator.metric import ChosenMetric
from referee.core.measuring import runs
from referee.core.measuring.bench import Bench, Side
from referee.core.measuring.runs import Run
from referee.core.verdicts import Discard

BROKEN = b")]} broken on purpose, to see that the benchmark notices '\"\n"


def plant(bench: Bench, side: Side) -> bool:
    """Sets up a broken checkout. Done before the real one, so that a shared build ends up holding the real code."""
    checkout, scope = side.checkout, bench.evaluator.scope
    checkout.wipe()
    checkout.load(side.commit)
    checkout.lend_history(side.commit)
    editable = [checkout.path / path for path in checkout.tracked if not scope.protection(path)]
    editable = [file for file in editable if file.is_file() and not file.is_symlink()]
    for file in editable:
        file.write_bytes(BROKEN)
    if editable and bench.config.setup:
        with bench.shell.at(checkout.path) as place:
            place.run(bench.config.setup)
    checkout.settle(side.tree)
    return bool(editable)


def require_noticed(bench: Bench, side: Side, metric: ChosenMetric, seed: int, baseline: list[Run]) -> list[str]:
    """Gives warnings. One workload that notices is enough."""
    noticed = True
    with contextlib.suppress(Discard):
        for run, command in zip(baseline, bench.config.metric.workloads().values(), strict=True):
            execution = bench.execute([side], command, seed)[0]
            broken = runs.read(
                execution, run.workload, metric.name, metric.choices.get(run.workload), side.commit, bench.config
            )
            if _differ(run, broken, metric):
                return []
        noticed = False
    if noticed:
        return []
    if metric.choice and not metric.is_time and not any(value for run in baseline for value in run.values().values()):
        return [f"{metric.name} is 0 with the editable files broken too. Check that the command reads the checkout."]
    raise SetupError(
        "The benchmark does not run the checkout's code: it works as before with every editable file broken. "
        "An editable install, an absolute path or a shared build folder may point elsewhere. Use relative paths, "
        "and give each checkout its own code: `setup: uv sync` with `uv run ...`, or `PYTHONPATH=src` in the command. "
        "Check also that the scope names the code that the benchmark runs."
    )


def _differ(run: Run, broken: Run, metric: ChosenMetric) -> bool:
    if run.silent != broken.silent or run.reading.guards != broken.reading.guards:
        return True
    if metric.choice and not metric.is_time:
        return run.values() != broken.values()
    # Output that holds a timestamp always differs, so for a time only a far shorter run or a new complaint counts.
    faster = broken.outside["wall_time"] < run.outside["wall_time"] / 4
    return run.output != broken.output and (faster or _without_digits(run.output) != _without_digits(broken.output))


def _without_digits(text: str) -> str:
    return re.sub(r"[\d.]+(e-?\d+)?", "0", text)
