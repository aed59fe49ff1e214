"""Runs as the benchmark's own Python starts, whatever its version: `perf_counter` then counts CPU time."""

import os
import sys
import time

_RATE = int(os.environ.get("REFEREE_CLOCK_RATE", "1"))
time.perf_counter = lambda: time.process_time() * _RATE
time.perf_counter_ns = lambda: time.process_time_ns() * _RATE

# The interpreter may have a file of this name too.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = _this
