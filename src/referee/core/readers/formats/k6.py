"""Reads k6's `--summary-export`, and the data given to `handleSummary`. Each of k6's metrics becomes a row."""

import re
from typing import Any

from referee.core.readers.number_parsing import names_a_time
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, ReportValue, count, duration, number, percent, rate, size

OWN_LINES = r""  # all of it is k6's report
_DEFAULT_ROWS = ("http_req_duration", "http_reqs", "http_req_failed", "iteration_duration", "iterations", "checks")
_STATISTICS = {"med": "median", "avg": "mean", "min": "min", "max": "max"}
_BUILT_IN_TIMES = ("http_req_", "ws_connecting", "ws_ping", "browser_web_vital_")


def read(output: DecodedOutput) -> Reading | None:
    rows = []
    for summary in output.json_objects("metrics"):
        metrics = summary["metrics"]
        if not isinstance(metrics, dict):
            continue
        if "root_group" in summary or any(_is_k6_metric(metrics.get(key)) for key in _DEFAULT_ROWS):
            rows += [ReportRow(name, _values(name, metric)) for name, metric in metrics.items()]
    rows = [row for row in rows if row.values]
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
        rows,
        valid_exit_codes={99},
        sanity_counts=sanity_counts,
        default_rows=_DEFAULT_ROWS,
        hint=hint,
        phrases_to_count={"thrown": "stacktrace"},
    )


def _is_k6_metric(metric: Any) -> bool:
    return isinstance(metric, dict) and bool(metric.keys() & {"values", "med", "rate", "passes"})


def _values(name: str, metric: dict[str, Any]) -> dict[str, ReportValue]:
    """Convert a metric of any of k6's four types: rate, counter, gauge and trend."""
    fields = metric.get("values", metric)  # `handleSummary` nests them, and `--summary-export` does not
    if "passes" in fields:
        return _rate_values(name, fields)
    if "rate" in fields and "count" in fields:
        return _counter_values(name, fields)
    if "value" in fields:
        return {key: ReportValue(number(fields[key])) for key in ("value", "min", "max") if key in fields}
    if "contains" in metric:
        return _trend_values(fields, is_time=metric["contains"] == "time")
    # `--summary-export` does not say whether a trend holds times.
    return _trend_values(fields, is_time=name.startswith(_BUILT_IN_TIMES) or names_a_time(name))


def _rate_values(name: str, fields: dict[str, Any]) -> dict[str, ReportValue]:
    hits, misses = number(fields["passes"]), number(fields["fails"])
    share = 100 * hits / (hits + misses) if hits + misses else float("nan")
    if name.startswith("http_req_failed"):  # a "pass" of this metric is a request that failed
        return {"errors": count(hits), "error_rate": percent(share, "lower")}
    if name.startswith("checks"):
        return {"percent": percent(share), "passed": count(hits, "higher"), "failed": count(misses)}
    return {"percent": ReportValue(share, "percent"), "count": count(hits, None)}


def _counter_values(name: str, fields: dict[str, Any]) -> dict[str, ReportValue]:
    throughput = rate(fields["rate"])
    if name.startswith(("data_sent", "data_received")):
        return {"throughput": throughput, "bytes": size(fields["count"])}
    if name.startswith(("http_reqs", "iterations")):
        return {"throughput": throughput, "count": count(fields["count"], "higher")}
    # For the user's own counter, nothing says which direction is better.
    return {"count": count(fields["count"], None), "throughput": ReportValue(throughput.number, throughput.unit)}


def _trend_values(fields: dict[str, Any], *, is_time: bool) -> dict[str, ReportValue]:
    percentiles = {key: re.sub(r"[()]", "", key) for key in fields if key.startswith("p(")}
    values = {}
    for key, name in (_STATISTICS | percentiles).items():
        if key in fields:
            values[name] = duration(fields[key], "ms") if is_time else ReportValue(number(fields[key]))
    typical = values.get("median") or values.get("mean")
    if is_time and typical:
        return {"time": typical} | values
    return values
