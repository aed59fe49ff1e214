"""Trials an hour, with one proposer and with four. A proposal takes 30 s, and a verdict 5 s."""

import json
from datetime import datetime
from pathlib import Path

from workbench import Repository, heading, row, scratch

PARTS = 24


def trials_an_hour(series: dict) -> float:
    """Measure the rate from the baseline's end to the last verdict."""
    records = map(json.loads, Path(series["directory"], "ledger.jsonl").read_text().splitlines())
    times = [datetime.fromisoformat(record["at"]) for record in records if record["type"] in ("baseline", "trial")]
    return 3600 * (len(times) - 1) / (times[-1] - times[0]).total_seconds()


def main() -> None:
    heading("proposers", "trials", "gains on the branch", "trials an hour")
    with scratch() as folder:
        for parallel, trials in ((1, 3), (4, PARTS)):
            repository = Repository(folder / str(parallel))
            config = {
                "metric": {"command": "awk '{ n += $1 } END { print \"METRIC cost=\" n }' part*", "better": "lower"},
                "checks": ["sleep 4.7"],
                "proposer": {"command": "sleep 30; echo 50 > part$REFEREE_TRIAL; echo Halve", "parallel": parallel},
                "budget": {"trials": trials},
            }
            repository.commit({f"part{number}": "100\n" for number in range(1, PARTS + 1)}, config)
            series = repository.referee("run")
            landed = repository.git("rev-list", "--count", f"HEAD..{series['branch']}")
            row(parallel, trials, landed, f"{trials_an_hour(series):.0f}")


if __name__ == "__main__":
    main()
