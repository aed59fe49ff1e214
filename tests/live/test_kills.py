"""The full fault run. REFEREE_FAULT_SEED, _KILLS and _PARALLEL change it; `-s` shows its figures."""

import os

from kills import fault_run


def test_a_hundred_sigkills(project):
    seed, kills = int(os.environ.get("REFEREE_FAULT_SEED", "1")), int(os.environ.get("REFEREE_FAULT_KILLS", "100"))
    series, moments = fault_run(project, seed, kills, int(os.environ.get("REFEREE_FAULT_PARALLEL", "1")))
    assert moments.total() == kills
    print(f"\nseed {seed}: {kills} kills in {series} series; last record before the kill: {dict(moments)}")
