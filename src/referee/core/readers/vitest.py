"""`vitest bench --outputJson`."""

from referee.core.readers.reading import Reading, Row, durations, iterations, rate
from referee.core.readers.source import Source

OWN_LINES = r""  # all of it is vitest's report


def read(source: Source) -> Reading | None:
    rows = []
    for file in source.entries("files", "groups"):
        for group in file["groups"]:
            for entry in group["benchmarks"]:
                name, suite = str(entry["name"]), str(group.get("fullName", ""))
                row = Row(name, qualifier=suite, aliases=[f"{suite} > {name}"])
                if entry.get("mean") is None:
                    row.problem = "it threw (it has no statistics)"
                else:
                    main = "mean" if entry.get("median") is None else "median"
                    row.values = durations(entry, "ms", time=main) | {"throughput": rate(entry["hz"])}
                    keys = {key: key for key in ("median", "mean", "min", "max", "p75", "p99")}
                    row.values |= durations(entry, "ms", **keys, **{"p99.5": "p995", "p99.9": "p999"})
                    row.values |= iterations(entry.get("sampleCount"))
                rows.append(row)
    return Reading(rows) if rows else None
