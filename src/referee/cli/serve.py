"""`referee serve`."""

from pathlib import Path


def serve(
    config: Path | None = None,
    /,
    *,
    port: int | None = None,
    cron: str = "0 2 * * *",
    timezone: str | None = None,
    verbose: bool = False,
) -> int:
    """Run series every night, from the Prefect UI and from CI, until Ctrl-C.

    Parameters
    ----------
    config
        The config file, which every run reads afresh. Default: referee.yaml.
    port
        The port of the server and its UI, on 127.0.0.1. Default: 4200. With PREFECT_API_URL set, none is started.
    cron
        When optimize/nightly runs, or "off". Default: "0 2 * * *", which is 02:00.
    timezone
        The schedule's time zone, such as Europe/Berlin. Default: this machine's.
    verbose
        Show Prefect's log.
    """
    from referee.cli.terminal import Terminal
    from referee.core.system import progress
    from referee.deployments import serve

    terminal = Terminal()
    with progress.listening(terminal):
        serve.serve(config, port, serve.Nightly.read(cron, timezone), terminal.say, verbose=verbose)
    return 0
