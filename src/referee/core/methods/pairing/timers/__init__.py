"""Puts a benchmark's own timer on a CPU clock, with no change to its files."""

import re
import shlex
from pathlib import Path

from referee.core.readers import MetricChoice
from referee.core.workspace import python_startup

HOOKS = Path(__file__).parent
TEST_RATE = 1000
"""The clock runs this many times too fast in the one run that shows whether a benchmark really reads it."""


def on_cpu_clock(command: str, choice: MetricChoice, rate: int = 1) -> str:
    """Gives the command, behind a line that sets its environment."""
    if choice.format == "pytest-benchmark":
        # Reading this clock is a system call, so a round must last longer than the default 5 µs.
        clock = "process_time_ns" if rate > 1 else "process_time"
        timer = f"--benchmark-timer=time.{clock} --benchmark-min-time=0.0001"
        return f'export PYTEST_ADDOPTS="{timer} $PYTEST_ADDOPTS"; {command}'
    lent = f"export REFEREE_CLOCK_RATE={rate} REFEREE_TIMERS={shlex.quote(str(HOOKS))}"
    if choice.format == "go":
        # On one core Go would leave the number of threads out of each row's name.
        threads = re.search(r"-(\d+)$", choice.rows[0])
        return f'{lent} GOMAXPROCS={threads[1] if threads else 1}; . "$REFEREE_TIMERS/go.sh"; {command}'
    node = 'NODE_OPTIONS="$NODE_OPTIONS --require \\"$REFEREE_TIMERS/node.cjs\\""'
    return f"{lent}; export {node}; {python_startup.hooked(command, HOOKS / 'python_timer.py')}"
