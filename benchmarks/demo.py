"""Runs the demo again and again, each time with an empty REFEREE_HOME, and checks its verdicts.

Usage: demo.py [RUNS]      (default 10)
"""

import json
import subprocess
import sys
import time

from workbench import REFEREE, heading, row, scratch

EXPECTED = [{"small_gain", "inconclusive"}, {"gain"}, {"output_changed"}, {"constraint"}]


def is_right(series: dict) -> bool:
    reasons = [trial["reason"] for trial in series["trials"]]
    if len(reasons) != len(EXPECTED):
        return False
    as_expected = all(reason in allowed for reason, allowed in zip(reasons, EXPECTED, strict=True))
    return as_expected and series["status"] == "improved" and series["result"] == series["trials"][1]["commit"]


def main(runs: int) -> int:
    wrong = 0
    heading("run", "verdicts", "status", "seconds")
    for number in range(1, runs + 1):
        with scratch() as folder:
            began = time.monotonic()
            series = json.loads(
                subprocess.check_output([*REFEREE, "demo", str(folder / "demo"), "--json"], stderr=subprocess.DEVNULL)
            )
            if not is_right(series):
                wrong += 1
            row(
                number,
                ", ".join(trial["reason"] for trial in series["trials"]),
                series["status"],
                f"{time.monotonic() - began:.0f}",
            )
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 10))
