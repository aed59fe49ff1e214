"""sqlparse 0.6.1 with only its tests: `referee prepare`, then a series on a folder of patches.

Usage: sqlparse_job.py PATCHES
"""

import sys
from pathlib import Path

from workbench import heading, published, row, scratch


def main(patches: Path) -> None:
    with scratch() as folder:
        repository = published("sqlparse==0.6.1", folder)
        for test in repository.referee("prepare", "--record", "python -m pytest -q")["proof"]:
            print(test["detail"])
        series = repository.referee("run", "--patches", str(patches.absolute()), "--stall-limit", "6")
        heading("trial", "verdict", "detail", "combines", "dropped")
        for trial in series["trials"]:
            row(*(trial[key] for key in ("number", "reason", "detail", "combines", "dropped")))
        print(series["status"], series["verification"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
