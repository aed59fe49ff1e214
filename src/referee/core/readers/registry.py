"""The list of formats, and the functions through which every reader is called."""

from collections import Counter
from collections.abc import Iterator

from referee.core.readers.errors import NoMetric
from referee.core.readers.formats import (
    asv,
    benchmarkdotnet,
    benchmarkjs,
    cargo_test,
    catch2,
    coverage,
    criterion,
    eslint,
    exunit,
    gnu_time,
    go_bench,
    go_test,
    google_benchmark,
    hyperfine,
    jest,
    jmh,
    junit,
    k6,
    libtest,
    lone_number,
    metric_lines,
    metric_rows,
    mitata,
    mypy,
    named_text,
    pyperf,
    pytest_benchmark,
    pytest_summary,
    ruff,
    timeit,
    tinybench,
    vitest,
    vitest_test,
    wrk,
)
from referee.core.readers.output import DecodedOutput
from referee.core.readers.reading import Reader, Reading

BENCHMARK_TOOLS: dict[str, Reader] = {
    "hyperfine": hyperfine,
    "pytest-benchmark": pytest_benchmark,
    "pyperf": pyperf,
    "asv": asv,
    "google-benchmark": google_benchmark,
    "benchmarkdotnet": benchmarkdotnet,
    "jmh": jmh,
    "vitest": vitest,
    "k6": k6,
    "criterion": criterion,
    "libtest": libtest,
    "go": go_bench,
    "catch2": catch2,
    "benchmarkjs": benchmarkjs,
    "wrk": wrk,
    "timeit": timeit,
    "tinybench": tinybench,
    "mitata": mitata,
}
# These often run as a step before the one that is measured, or are themselves what is being timed.
INCIDENTAL_TOOLS: dict[str, Reader] = {
    "go-test": go_test,
    "jest": jest,
    "vitest-test": vitest_test,
    "ruff": ruff,
    "mypy": mypy,
}
COUNTING_TOOLS: dict[str, Reader] = {
    "eslint": eslint,
    "coverage": coverage,
    "pytest": pytest_summary,
    "exunit": exunit,
    "cargo-test": cargo_test,
    "junit": junit,
    **INCIDENTAL_TOOLS,
}
# In order of precedence: `cargo bench` also prints a test summary, and so does `pytest --cov`.
TOOLS: dict[str, Reader] = {**BENCHMARK_TOOLS, "gnu-time": gnu_time, **COUNTING_TOOLS}
PLAIN_FORMATS: dict[str, Reader] = {
    "metric": metric_lines,
    "metric-rows": metric_rows,
    "text": named_text,
    "number": lone_number,
}
READERS = TOOLS | PLAIN_FORMATS
FORMATS = (*READERS, "regex", "json")


def read_as(format: str, decoded: DecodedOutput) -> Reading | None:
    """Parse the output as one format. Return None if it is in another, and raise NoMetric if it is malformed."""
    try:
        reading = READERS[format].read(decoded)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        # Readers index into a tool's report as documented; a report of another shape ends up here.
        what = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise NoMetric(f"the output looks like {format}, but is not a whole report: {what[:200]}") from None
    if reading:
        if format in INCIDENTAL_TOOLS:
            reading.low_priority = True
        _finish_rows(reading)
    return reading


def _finish_rows(reading: Reading) -> None:
    """Number the rows that nothing else tells apart, and count those that failed."""
    occurrences = Counter(row.full_name for row in reading.rows if row.name)
    numbered: Counter[str] = Counter()
    for row in reading.rows:
        if not row.values and not row.problem:
            row.problem = "it has no figures"
        full_name = row.full_name
        if occurrences[full_name] > 1:
            numbered[full_name] += 1
            row.qualifier = f"{row.qualifier} #{numbered[full_name]}".strip()
    if occurrences:
        reading.sanity_counts["failed_rows"] = sum(1 for row in reading.rows if row.problem and not row.skipped)
        reading.sanity_counts.setdefault("repeats", max(occurrences.values()))


def recognise(decoded: DecodedOutput) -> Iterator[tuple[str, Reading]]:
    """Yield the format and reading of each tool's report in the output. A malformed one raises only if it is alone."""
    first_error = None
    any_report = False
    for format in TOOLS:
        try:
            reading = read_as(format, decoded)
        except NoMetric as error:
            first_error = first_error or error
            continue
        if reading:
            any_report = True
            yield format, reading
    if first_error and not any_report:
        raise first_error
