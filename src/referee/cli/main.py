"""The `referee` command. Each command imports what it needs when it runs, so that `--help` and `show` start fast."""

import atexit
import contextlib
import gc
import signal
import sys
import traceback
from collections.abc import Callable
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter

from referee.cli import clean, compare, demo, init, output_streams, prepare, read, run, serve, show, stop
from referee.configs.errors import SetupError

app = App(
    name="referee",
    help="Runs bounded optimization experiments on a git repository, and keeps only the gains that are real.",
    version=lambda: version("referee"),
    default_parameter=Parameter(negative=(), show_default=False),
    help_format="plaintext",
)
COMMANDS: tuple[Callable[..., int], ...] = (
    init.init,
    prepare.prepare,
    run.run,
    show.show,
    run.verify,
    compare.compare,
    demo.demo,
    read.read,
    read.gate,
    serve.serve,
    stop.stop,
    clean.clean,
)
for order, command in enumerate(COMMANDS):
    app.command(command, sort_key=order)


class Terminated(BaseException):
    """Raised on SIGTERM, as KeyboardInterrupt is on SIGINT."""


def _on_sigterm(*_: object) -> None:
    raise Terminated


def _on_sighup(*_: object) -> None:
    # A closing terminal and its shell each send a SIGHUP, and the second must not interrupt the clean-up.
    signal.signal(signal.SIGHUP, lambda *_: None)
    # Prefect handles SIGTERM, but not SIGHUP.
    signal.raise_signal(signal.SIGTERM)


def execute(arguments: list[str]) -> int:
    """Run one command and return its exit status. An error that the user can fix is printed as one message."""
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        return int(command(*bound.args, **bound.kwargs) or 0)
    except CycloptsError as error:
        return _fail(f"{error} See `referee --help`.")
    except SetupError as error:
        return _fail(str(error))
    except OSError as error:
        filename = f": {error.filename}" if error.filename else ""
        return _fail(f"{error.strerror or error}{filename}.")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BaseException as error:
        # Within a flow, Prefect raises its own exception instead of ours.
        if isinstance(error, Terminated) or type(error).__name__ == "TerminationSignal":
            return 128 + signal.SIGTERM
        raise


def _fail(message: str) -> int:
    from referee.core.model.text import plain

    with contextlib.suppress(OSError):
        print(f"referee: {plain(message)}", file=sys.stderr)
    return 2


def main() -> None:
    # Imports make many objects and no garbage. Scanning them for cycles would take a third of the time of `show`.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for number, handler in ((signal.SIGTERM, _on_sigterm), (signal.SIGHUP, _on_sighup)):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)
    output_streams.ignore_write_errors()
    try:
        status = execute(sys.argv[1:])
        write_error = output_streams.stdout_failure()
        if write_error and status in (0, 1):
            status = _fail(f"Some of the output could not be written: {write_error.strerror}.")
        sys.exit(status)
    except Exception as error:
        # Python exits with 1 on an uncaught exception, which a script would take for REJECT.
        details = "".join(traceback.format_exception(error, limit=-3, chain=False))
        advice = "A series that had begun is saved; `referee run --resume` continues it."
        sys.exit(_fail(f"an internal error. {advice}\n{details}"))
