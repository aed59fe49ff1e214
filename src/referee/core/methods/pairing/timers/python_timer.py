"""Runs as the benchmark's own Python starts, whatever its version: `perf_counter` then counts CPU time."""

import os
import time

if __name__ == "referee_startup":
    _RATE = int(os.environ.get("REFEREE_CLOCK_RATE", "1"))
    time.perf_counter = lambda: time.process_time() * _RATE
    time.perf_counter_ns = lambda: time.process_time_ns() * _RATE
