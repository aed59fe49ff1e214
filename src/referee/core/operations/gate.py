"""Accepts or rejects a speed-up from two benchmarks in one report, for `referee gate`."""

from dataclasses import dataclass

from referee.configs.units import Unit, format_value
from referee.core.readers import NoMetric, Output, extract
from referee.core.readers.metric_choice import MetricChoice, select


@dataclass(frozen=True)
class GateVerdict:
    """`speedup` is above 1 when the candidate is faster. Bytes are per operation, and None if not reported."""

    accepted: bool
    reason: str
    explanation: str
    base: str
    candidate: str
    name: str
    unit: Unit | None
    before: float
    after: float
    speedup: float
    min_speedup: float
    allocated_before: float | None
    allocated_after: float | None


def judge_rows(
    output: Output,
    base_row: str,
    candidate_row: str,
    *,
    min_speedup: float,
    max_extra_bytes: float | None = None,
    format: str | None = None,
    name: str | None = None,
) -> GateVerdict:
    """Without `max_extra_bytes` no extra allocation is allowed, if the report has allocations at all."""
    base, before, bytes_before = _read_row(output, base_row, format, name)
    candidate, after, bytes_after = _read_row(output, candidate_row, base.format, base.name)
    if not base.is_time or not base.better or (candidate.unit, candidate.better) != (base.unit, base.better):
        raise NoMetric(f"{base.name!r} is not a duration or a rate in both rows, so it gives no speed-up")
    unlimited = max_extra_bytes == float("inf")
    if (bytes_before is None) != (bytes_after is None) and not unlimited:
        lacking = base_row if bytes_before is None else candidate_row
        raise NoMetric(f"{lacking!r} reports no allocations and the other row does; measure them for both")
    if bytes_before is None and max_extra_bytes is not None and not unlimited:
        raise NoMetric("the report has no allocations to hold to the limit; turn them on in the benchmark tool")

    speedup = before / after if base.better == "lower" else after / before
    # JMH's figure is an estimate, with a fraction of a byte of noise.
    extra = round((bytes_after or 0) - (bytes_before or 0))
    allowed = max_extra_bytes or 0
    if extra > allowed:
        reason = "constraint"
        explanation = (
            f"it allocates {format_value(extra, 'bytes')} more, and {format_value(allowed, 'bytes')} is allowed"
        )
    elif speedup < min_speedup * (1 - 1e-12):
        reason = "worse" if speedup < 1 else "small_gain"
        explanation = f"a speed-up of {speedup:.4g}x is short of {min_speedup:.4g}x"
    else:
        reason, explanation = "gain", f"a speed-up of {speedup:.4g}x reaches {min_speedup:.4g}x"
    return GateVerdict(
        accepted=reason == "gain",
        reason=reason,
        explanation=explanation,
        base=base.rows[0],
        candidate=candidate.rows[0],
        name=base.name,
        unit=base.unit,
        before=before,
        after=after,
        speedup=speedup,
        min_speedup=min_speedup,
        allocated_before=bytes_before,
        allocated_after=bytes_after,
    )


def _read_row(
    output: Output, row: str, format: str | None, name: str | None
) -> tuple[MetricChoice, float, float | None]:
    choice = select(output, format=format, benchmark=row, name=name) if row else None
    if choice is None:
        raise NoMetric("a row's name is empty; name two benchmarks of the report")
    values, label = extract(choice, output), choice.rows[0]
    return choice, values.values[label], values.secondary.get("allocated_bytes", {}).get(label)
