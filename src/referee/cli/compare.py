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
        overall (the default), or any: one benchmark's gain is enough.
    workdir
        The folder, within the repository, where commands run.
    min_speedup
        The least gain as a factor, such as 1.5 or 5x.
    max_regression
        Gate a pull request: against the merge base, reject only a failure or a regression shown to exceed this.
    time
        The time limit, such as 5m. If it runs out first, the verdict is REJECT.
    verbose
        Show the metric's full output.
    json
        Print the verdict as JSON; all else goes to standard error.
    """
    from referee.cli.terminal import Terminal
    from referee.core.operations.compare import compare as compare_commits

    if sum(threshold is not None for threshold in (min_gain, min_speedup, max_regression)) > 1:
        raise SetupError("Give one of --min-gain, --min-speedup and --max-regression.")
    if min_speedup:
        min_gain = f"{min_speedup.lower().rstrip('x× ')}x"
    overrides = {
        "metric.command": metric,
        "metric.name": name,
        "metric.better": better,
        "metric.min_gain": min_gain,
        "metric.gain_on": gain_on,
        "setup": setup,
        "checks": check,
        "same_output": same_output,
        "workdir": workdir,
    }
    terminal = Terminal(json=json, verbose=verbose)
    with terminal.watching():
        try:
            compared = compare_commits(Path.cwd(), base, candidate, config, overrides, max_regression, time)
        except BaseException as error:
            interrupted = not isinstance(error, Exception)
            if interrupted:
                terminal.note(f"Interrupted with no verdict: {terminal.interim_result or 'no pair had been measured'}.")
            raise
    terminal.show_comparison(compared, max_regression)
    return 0 if compared.verdict.decision == "keep" else 1
