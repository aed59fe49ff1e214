"""Starts the configured `service`: a server that runs from a checkout for the length of one run."""

import math
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

from referee.configs.schema import Service
from referee.configs.units import format_duration
from referee.core.model.text import tail
from referee.core.model.verdicts import Discard
from referee.core.system.clock import OutOfTime
from referee.core.system.processes import Process, describe_exit
from referee.core.workspace.shell import Place

READY_TIMEOUT = 120.0


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    try:
        socket.create_connection(("localhost", port), timeout=1).close()
    except OSError:
        return False
    return True


@contextmanager
def serving(service: Service, place: Place) -> Iterator[Process]:
    """Start the server, and yield it once it is ready on $REFEREE_PORT."""
    timeout = place.shell.config.budget.run_timeout or READY_TIMEOUT
    deadline = time.monotonic() + timeout
    with Process(place.job(service.start, math.inf)) as server:
        while not _is_ready(service, place, server):
            require_alive(server, place, wait=0.02)
            if place.shell.time_left <= 0:
                raise OutOfTime
            if time.monotonic() > deadline:
                outcome = server.stop()
                detail = (
                    f"the service `{service.start}` was not ready on $REFEREE_PORT after {format_duration(timeout)}"
                )
                raise Discard("timeout", detail, tail(outcome.stdout, outcome.stderr))
        yield server


def _is_ready(service: Service, place: Place, server: Process) -> bool:
    if service.ready:
        return place.run(service.ready, beside=[server]).ok
    return is_listening(int(place.env["REFEREE_PORT"]))


def require_alive(server: Process, place: Place, wait: float = 0) -> None:
    """Discard the candidate if its server has ended, or does so within `wait` seconds."""
    outcome = server.poll(wait)
    if outcome:
        how = describe_exit(place.in_time(outcome))
        detail = f"the service `{server.job.command}` {how}; it must stay in the foreground"
        raise Discard("crash", detail, tail(outcome.stdout, outcome.stderr))
