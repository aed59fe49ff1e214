"""Measurements of many rows, stored once for each run in the place of once for each row."""

import itertools
from typing import Any

FROM = 2500
"""Fewer stay as they are, for people and scripts that read the ledger."""
Json = dict[str, Any]


def packed(record: Json) -> Json:
    if record["type"] != "measurements" or len(record["rows"]) < FROM:
        return record
    names: dict[tuple[str, ...], int] = {}
    runs = []
    for run, group in itertools.groupby(record["rows"], lambda row: row | {"workload": None, "value": None}):
        workloads, values = zip(*((row["workload"], row["value"]) for row in group), strict=True)
        runs.append(run | {"workload": names.setdefault(workloads, len(names)), "value": values})
    return record | {"rows": [], "names": list(names), "runs": runs}


def unpacked(record: Json) -> Json:
    if "names" not in record:
        return record
    rows = (
        run | {"workload": workload, "value": value}
        for run in record["runs"]
        for workload, value in zip(record["names"][run["workload"]], run["value"], strict=True)
    )
    return record | {"rows": rows}
