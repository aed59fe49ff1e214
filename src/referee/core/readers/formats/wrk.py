"""Reads wrk and wrk2."""

import re

from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reading, ReportRow, count, duration, number, rate

OWN_LINES = r""  # all of it is wrk's report
_TIME = r"([\d.]++)(us|ms|s|m|h)\b"
_THROUGHPUT = re.compile(r"^[ \t]*+Requests/sec:[ \t]++([\d.]++)", re.M)
_REQUESTS = re.compile(r"^[ \t]*+(\d++) requests in ", re.M)
_LATENCY = re.compile(rf"^[ \t]*+Latency[ \t]++{_TIME}[ \t]++\S++[ \t]++{_TIME}", re.M)
_PERCENTILE = re.compile(rf"^[ \t]*+([\d.]++)%[ \t]++{_TIME}", re.M)
_HTTP_ERRORS = re.compile(r"Non-2xx or 3xx responses: (\d++)")
_SOCKET_ERRORS = re.compile(r"Socket errors: connect (\d++), read (\d++), write (\d++), timeout (\d++)")
_TRANSFER = re.compile(r"Transfer/sec:[ \t]++([\d.]++)([KMGT]?)B")


def read(output: DecodedOutput) -> Reading | None:
    text = output.text
    if "Requests/sec:" not in text:
        return None
    throughputs, requests = _THROUGHPUT.findall(text), _REQUESTS.search(text)
    if not throughputs or not requests:
        return None
    percentiles: dict[str, tuple[str, str]] = {}
    for percentile, figure, unit in _PERCENTILE.findall(text):
        percentiles.setdefault(f"p{number(percentile):g}", (figure, unit))  # wrk2's corrected table comes first
    values = {"throughput": rate(throughputs[0])}
    if "p50" in percentiles:
        values["time"] = values["median"] = duration(*percentiles["p50"])
    if latency := _LATENCY.search(text):
        values |= {"mean": duration(latency[1], latency[2]), "max": duration(latency[3], latency[4])}
        values.setdefault("time", values["mean"])
    values |= {name: duration(*printed) for name, printed in percentiles.items()}
    if transfer := _TRANSFER.search(text):
        figure, prefix = transfer.groups()
        values["bytes_per_second"] = rate(figure, 1024 ** ("", "K", "M", "G", "T").index(prefix))

    # Each of these lines is printed only when it is not zero.
    http = sum(map(number, _HTTP_ERRORS.findall(text)))
    socket = sum(number(figure) for figures in _SOCKET_ERRORS.findall(text) for figure in figures)
    sanity_counts = {"http_errors": http, "socket_errors": socket, "requests": number(requests[1])}
    values |= {"errors": count(http + socket), "http_errors": count(http), "socket_errors": count(socket)}
    values["requests"] = count(requests[1], "higher")
    # A report that was printed twice gives two rows, and is refused when its row is looked up.
    row = ReportRow(values=values, problem=None if sanity_counts["requests"] else "no request was answered")
    return Reading(
        [row] * len(throughputs),
        sanity_counts=sanity_counts,
        hint="wrk prints p50, p75, p90 and p99, and only with --latency",
    )
