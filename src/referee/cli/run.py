"""`referee run` and `referee verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from referee.configs.errors import SetupError

if TYPE_CHECKING:
    from referee.cli.terminal import Terminal
    from referee.core.ledger.series import Series


def run(
    config: Path | None = None,
    /,
    *,
    metric: str | None = None,
    name: str | None = None,
    better: str | None = None,
    target: str | None = None,
    min_gain: str | None = None,
    gain_on: str | None = None,
    workdir: str | None = None,
    held_out: str | None = None,
    setup: str | None = None,
    check: list[str] | None = None,
    same_output: bool | None = None,
    constraint: list[str] | None = None,
    scope: list[str] | None = None,
    service: str | None = None,
    goal: str | None = None,
    repo: str | None = None,
    ref: str | None = None,
    max_iter: str | None = None,
    stall_limit: str | None = None,
    time: str | None = None,
    branch: str | None = None,
    commit_each: Annotated[bool | None, Parameter(negative="--no-commit-each")] = None,
    patches: Path | None = None,
    proposer: str | None = None,
    agent: str | None = None,
    model: str | None = None,
    base_url: str | None = None,
    parallel: str | None = None,
    search: str | None = None,
    challenge: bool = False,
    dry_run: bool = False,
    resume: bool = False,
    extend: bool = False,
    uncommitted: bool = False,
    require: Literal["improved", "target"] | None = None,
    verbose: bool = False,
    json: bool = False,
) -> int:
    """Run a series: a baseline, trials and a verification.

    Parameters
    ----------
    config
        The config file. Default: referee.yaml. Flags override it, and suffice without one.
    metric
        The command to measure.
    name
        wall_time, cpu_time, peak_memory, or a name in the command's output.
    better
        lower or higher.
    target
        Stop on reaching this: 90, "p99 < 10ms", 13/15 or "all pass".
    min_gain
        The least gain worth keeping: 5%, 2x or an amount.
    gain_on
        overall (the default), or any: one benchmark's gain is enough.
    workdir
        The folder, within the repository, where commands run.
    held_out
        A command that is measured only in verification.
    setup
        A command to run after each checkout.
    check
        A command that must exit 0. May be repeated.
    same_output
        Both runs of every pair must print the same.
    constraint
        A limit such as "peak_memory <= 64MB". May be repeated.
    scope
        What a proposer may edit, gitignore-style. May be repeated.
    service
        A server to start from each checkout, on $REFEREE_PORT.
    goal
        What the proposer should achieve.
    repo
        The repository's path or git URL. Default: the one that Referee is run in.
    ref
        The baseline. Default: HEAD.
    max_iter
        The maximum number of trials. Default: 10.
    stall_limit
        Stop after this many trials in a row without a gain. Default: 3, or 20 with --search explore.
    time
        The time limit for the whole series, such as 45m.
    branch
        The series' branch. Default: autoresearch/<timestamp>.
    commit_each
        One commit for each keep (the default), or one in all.
    patches
        Propose the patches in this folder.
    proposer
        Propose with this command.
    agent
        Propose with claude, codex, gemini or aider.
    model
        Propose with the built-in agent, on provider:name.
    base_url
        The model's endpoint.
    parallel
        How many proposers work at once. Default: 1.
    search
        greedy (the default) starts every trial from the best; explore also from candidates that were not kept.
    challenge
        Have a second agent try to break the result: the config's challenger, or else the proposer's own.
    dry_run
        Print the plan; run and write nothing.
    resume
        Resume the latest series, or the one named after this flag.
    extend
        Give the latest finished series, or the one named, another --max-iter trials or --time.
    uncommitted
        Take the working tree as the baseline.
    require
        Exit 1 unless the series is improved, or meets its target.
    verbose
        Show the metric's full output, and Prefect's log.
    json
        Print the result as JSON; all else goes to standard error.
    """
    from referee.cli.terminal import Terminal
    from referee.core.operations import series_lookup, start

    overrides = {
        "metric.command": metric,
        "metric.name": name,
        "metric.better": better,
        "metric.target": target,
        "metric.min_gain": min_gain,
        "metric.gain_on": gain_on,
        "workdir": workdir,
        "metric.held_out": held_out,
        "service.start": service,
        "scope.edit": scope,
        "setup": setup,
        "checks": check,
        "same_output": same_output,
        "constraints": constraint,
        "goal": goal,
        "repo": repo,
        "ref": ref,
        "branch": branch,
        "commit_each": commit_each,
        "budget.trials": max_iter,
        "budget.stall": stall_limit,
        "budget.time": time,
        "proposer.patches": patches and str(patches.absolute()),
        "proposer.command": proposer,
        "proposer.agent": agent,
        "proposer.model": model,
        "proposer.base_url": base_url,
        "proposer.parallel": parallel,
        "search": search,
        "challenger": challenge or None,
    }
    terminal = Terminal(json=json, verbose=verbose)
    if resume or extend:
        from referee.core.operations import resume as resuming

        given = {key for key, value in overrides.items() if value is not None}
        allowed = {"budget.trials", "budget.time"} if extend else set()
        if dry_run or uncommitted or given - allowed:
            flag = "--extend" if extend else "--resume"
            raise SetupError(f"{flag} uses the series' frozen config; leave out the flags that would change it.")
        # After these flags, the positional argument is the series' name, unless a file has that name.
        if config and config.is_file():
            series_name, folder = None, config.absolute().parent
        else:
            series_name, folder = str(config) if config else None, Path.cwd()
        series = resuming.find(series_name, series_lookup.repository_for(folder))
        start.check_requirement(series.config, require)
        if extend:
            resuming.extend(series, max_iter, time)
        elif not resuming.is_resumable(series):
            terminal.note(f"Series {series.id} has already finished.")
            return _print_outcome(series, terminal, require)
    elif dry_run:
        plan = start.plan(config, overrides, Path.cwd(), dry_run=True, uncommitted=uncommitted)
        start.check_requirement(plan.evaluator.config, require)
        terminal.show_plan(plan)
        return 0
    else:
        series = start.new(config, overrides, Path.cwd(), require, uncommitted)
    return run_series(series, terminal, require)


def run_series(series: "Series", terminal: "Terminal", require: Literal["improved", "target"] | None = None) -> int:
    """Run a series to its end, showing its progress, and return the exit status."""
    from referee.core.ledger.folder import locked
    from referee.deployments import local_run

    finished_before = series.finished
    try:
        with locked(series):
            terminal.show_history(series)
            with terminal.watching():
                local_run.optimize(series, verbose=terminal.verbose, require=require)
    except BaseException as error:
        if series.directory.exists():
            series.refresh()
            interrupted = not isinstance(error, Exception)
            finished_now = series.finished and series.finished is not finished_before
            if interrupted or finished_now:
                terminal.show_outcome(series)
        raise
    return _print_outcome(series, terminal, require)


def _print_outcome(series: "Series", terminal: "Terminal", require: str | None) -> int:
    series.refresh()
    terminal.show_outcome(series)
    if series.stopped and series.stopped.error:
        raise SetupError(series.stopped.error)
    unmet_requirement = series.unmet(require)
    if unmet_requirement:
        terminal.note(unmet_requirement)
        return 1
    return 0


def verify(
    series: str | None = None,
    /,
    *,
    repo: str | None = None,
    without: list[int] | None = None,
    verbose: bool = False,
    json: bool = False,
) -> int:
    """Verify a series again, on fresh runs. Exits 0 if the gain is confirmed.

    Parameters
    ----------
    series
        Its id, the start of its id, or its branch. Default: the repository's latest.
    repo
        The repository's path or git URL. Default: the one that Referee is run in.
    without
        Leave this trial's change out, and verify and deliver the rest. May be repeated.
    verbose
        Show the metric's full output, and Prefect's log.
    json
        Print the result as JSON; all else goes to standard error.
    """
    from referee.cli.terminal import Terminal
    from referee.core.operations import start
    from referee.core.search import verification
    from referee.deployments import local_run

    terminal = Terminal(json=json, verbose=verbose)
    with terminal.watching():
        stored = start.stored(series, None, repo, Path.cwd())
        verification.require_separable(stored, without or ())
        local_run.verify(stored, verbose=verbose, without=without or ())
    stored.refresh()
    terminal.show_outcome(stored)
    return 0 if stored.status == "improved" else 1
