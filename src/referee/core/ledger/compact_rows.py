"""Stores the measurements of a large suite once for each run, instead of once for each benchmark of each run."""

import itertools
from typing import Any

MIN_ROWS = 2500
"""Smaller records stay as they are, for people and scripts that read the ledger."""
Json = dict[str, Any]


def compact(record: Json) -> Json:
    if record["type"] != "measurements" or len(record["rows"]) < MIN_ROWS:
        return record
    name_lists: dict[tuple[str, ...], int] = {}
    runs = []
    for run, group in itertools.groupby(record["rows"], _run_fields):
        rows = list(group)
        workloads = tuple(row["workload"] for row in rows)
        index = name_lists.setdefault(workloads, len(name_lists))
        runs.append(run | {"workload": index, "value": [row["value"] for row in rows]})
    return record | {"rows": [], "names": list(name_lists), "runs": runs}


def _run_fields(row: Json) -> Json:
    return row | {"workload": None, "value": None}


def expand(record: Json) -> Json:
    if "names" not in record:
        return record
    rows = (
        run | {"workload": workload, "value": value}
        for run in record["runs"]
        for workload, value in zip(record["names"][run["workload"]], run["value"], strict=True)
    )
    return record | {"rows": rows}
