"""`referee compare`."""

from pathlib import Path

from referee.configs.errors import SetupError


def compare(
    base: str,
    candidate: str | None = None,
    /,
    *,
    config: Path | None = None,
    metric: str | None = None,
    name: str | None = None,
    better: str | None = None,
    setup: str | None = None,
    check: list[str] | None = None,
    same_output: bool | None = None,
    min_gain: str | None = None,
    gain_on: str | None = None,
    workdir: str | None = None,
    min_speedup: str | None = None,
    max_regression: str | None = None,
    time: str | None = None,
    verbose: bool = False,
    json: bool = False,
) -> int:
    """Judge one change: ACCEPT (exit 0) or REJECT (exit 1).

    Parameters
    ----------
    base
        The commit to compare against. Its evaluator is used.
    candidate
        The commit to judge. Default: the working tree as it is.
    config
        The config file. Default: the base's referee.yaml.
    metric
        The command to measure.
    name
        wall_time, cpu_time, peak_memory, or a name in the command's output.
    better
        lower or higher.
    setup
        A command to run after each checkout.
    check
        A command that must exit 0. May be repeated.
    same_output
        Both runs of every pair must print the same.
    min_gain
        The least gain worth accepting, such as 5%.
    gain_on
        overall (the default), or any: one row's gain is enough.
    workdir
        The folder, within the repository, where commands run.
    min_speedup
        The same as a factor, such as 1.5 or 5x.
    max_regression
        Be a pull-request gate: against the merge base, reject only a failure or a loss shown to exceed this.
    time
        The most time to take, such as 5m. A verdict that it cuts short is REJECT.
    verbose
        Show the metric's full output.
    json
        Print the verdict as JSON; all else goes to standard error.
    """
    from referee.cli.terminal import Terminal
    from referee.core.operations import compare as comparing

    if sum(each is not None for each in (min_gain, min_speedup, max_regression)) > 1:
        raise SetupError("Give one of --min-gain, --min-speedup and --max-regression.")
    if min_speedup:
        min_gain = f"{min_speedup.lower().rstrip('x× ')}x"
    overrides = {"metric.command": metric, "metric.name": name, "metric.better": better, "metric.min_gain": min_gain}
    terminal = Terminal(json=json, verbose=verbose)
    with terminal.watching():
        others = {"setup": setup, "checks": check, "same_output": same_output, "workdir": workdir}
        others["metric.gain_on"] = gain_on
        try:
            compared = comparing.compare(Path.cwd(), base, candidate, config, overrides | others, max_regression, time)
        except BaseException as error:
            if not isinstance(error, Exception):
                terminal.note(f"Interrupted with no verdict: {terminal.had or 'no pair had been measured'}.")
            raise
    terminal.compared(compared, max_regression)
    return 0 if compared.verdict.decision == "keep" else 1
