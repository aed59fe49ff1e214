"""k6's `--summary-export`, and the data given to `handleSummary`. Each of its metrics is a row."""

import re
from typing import Any

from referee.core.readers.number_parsing import names_a_time
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, ReportValue, count, duration, number, percent, rate, size

OWN_LINES = r""  # all of it is k6's report
_USUAL = ("http_req_duration", "http_reqs", "http_req_failed", "iteration_duration", "iterations", "checks")
_STATISTICS = {"med": "median", "avg": "mean", "min": "min", "max": "max"}
_BUILT_IN_TIMES = ("http_req_", "ws_connecting", "ws_ping", "browser_web_vital_")


def read(source: DecodedOutput) -> Reading | None:
    rows = []
    for summary in source.objects("metrics"):
        metrics = summary["metrics"]
        if isinstance(metrics, dict) and ("root_group" in summary or any(_is_k6(metrics.get(key)) for key in _USUAL)):
            rows += [ReportRow(name, values) for name, metric in metrics.items() if (values := _values(name, metric))]
    if not rows:
        return None
    counts = {(row.name, name): value.number for row in rows for name, value in row.values.items()}
    sanity_counts = {
        "requests": counts.get(("http_reqs", "count"), counts.get(("iterations", "count"), 0)),
        "http_errors": counts.get(("http_req_failed", "errors"), 0),
        "failed_checks": counts.get(("checks", "failed"), 0),
        "iterations": counts.get(("iterations", "count"), 0),
        "http_requests": counts.get(("http_reqs", "count"), 0),
        "checks": counts.get(("checks", "passed"), 0) + counts.get(("checks", "failed"), 0),
    }
    hint = "k6 reports a percentile only if it is in summaryTrendStats"
    # An exception ends its iteration early, and leaves no trace in the summary or the exit status.
    return Reading(
        rows, exits={99}, sanity_counts=sanity_counts, usual_rows=_USUAL, hint=hint, logged={"thrown": "stacktrace"}
    )


def _is_k6(metric: Any) -> bool:
    return isinstance(metric, dict) and bool(metric.keys() & {"values", "med", "rate", "passes"})


def _values(name: str, metric: dict[str, Any]) -> dict[str, ReportValue]:
    found = metric.get("values", metric)
    if "passes" in found:
        hits, misses = number(found["passes"]), number(found["fails"])
        share = 100 * hits / (hits + misses) if hits + misses else float("nan")
        if name.startswith("http_req_failed"):  # a "pass" of this metric is a request that failed
            return {"errors": count(hits), "error_rate": percent(share, "lower")}
        if name.startswith("checks"):
            return {"percent": percent(share), "passed": count(hits, "higher"), "failed": count(misses)}
        return {"percent": ReportValue(share, "percent"), "count": count(hits, None)}
    if "rate" in found and "count" in found:
        speed = rate(found["rate"])
        if name.startswith(("data_sent", "data_received")):
            return {"throughput": speed, "bytes": size(found["count"])}
        if name.startswith(("http_reqs", "iterations")):
            return {"throughput": speed, "count": count(found["count"], "higher")}
        return {"count": count(found["count"], None), "throughput": ReportValue(speed.number, speed.unit)}
    if "value" in found:
        return {key: ReportValue(number(found[key])) for key in ("value", "min", "max") if key in found}

    # The flat shape does not say whether a trend holds times.
    is_time = (
        metric["contains"] == "time" if "contains" in metric else name.startswith(_BUILT_IN_TIMES) or names_a_time(name)
    )
    names = _STATISTICS | {key: re.sub(r"[()]", "", key) for key in found if key.startswith("p(")}
    values = {
        ours: duration(found[key], "ms") if is_time else ReportValue(number(found[key]))
        for key, ours in names.items()
        if key in found
    }
    main = values.get("median") or values.get("mean")
    return {"time": main} | values if is_time and main else values
