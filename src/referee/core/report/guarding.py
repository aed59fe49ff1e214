"""How well behaviour was guarded, in words."""

from referee.core.ledger.series import Series
from referee.core.model.behaviour import Guarded
from referee.core.model.text import counted, listed


def guards(series: Series) -> str:
    """Empty if there are none."""
    config = series.config
    compared = " and ".join(["outputs"] * bool(config.same_output) + ["behaviour"] * bool(config.same_behaviour))
    checks = [counted(len(config.checks), "check")] * bool(config.checks)
    return " and ".join(checks + [f"the comparison of {compared}"] * bool(compared))


def found(guarded: Guarded | None) -> list[str]:
    """What a verification compared, and what it did not reach."""
    if not guarded:
        return []
    lines = []
    if guarded.recorded or guarded.varied:
        compared = f"{counted(guarded.recorded, 'input')} and {counted(guarded.varied, 'variation')}"
        left_out = sum(guarded.left_out.values())
        lines.append(f"The same as the baseline on {compared}{f'; {left_out:,} left out' * bool(left_out)}.")
    if guarded.unexecuted:
        places = [f"{path}:{number}" for path, numbers in guarded.unexecuted.items() for number in numbers]
        lines.append(f"No check or replay executed {counted(len(places), 'changed line')}: {listed(places, 6)}.")
    elif guarded.unexecuted is not None:
        lines.append("Every changed line of Python was executed.")
    return lines


def slipped(series: Series) -> list[str]:
    """Other candidates that show the checks to have gaps."""
    numbers = [str(each.number) for each in series.trials if (each.checks, each.reason) == ("passed", "output_changed")]
    return [f"Trial {listed(numbers)} passed the checks and still changed behaviour."] * bool(numbers)


def doubts(series: Series) -> list[str]:
    config, guarded = series.config, series.verification and series.verification.behaviour
    compared = config.same_output or config.same_behaviour
    return [
        *["no check guards its behaviour"] * (not (config.checks or compared)),
        *["only the checks guard its behaviour"] * bool(config.checks and not compared),
        *["some of its changed lines were never executed"] * bool(guarded and guarded.unexecuted),
    ]
