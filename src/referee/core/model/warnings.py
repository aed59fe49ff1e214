"""Doubts that do not decide a verdict. They are stored with it as data, and put into words only here."""

from collections.abc import Iterable
from enum import StrEnum

from pydantic import BaseModel

from referee.core.model.text import one_line


class WarningKind(StrEnum):
    """The values are stored in the ledger and printed in JSON. Each kind has a sentence in `_SENTENCES`."""

    WORK_VANISHED = "work_vanished"
    WALL_CLOCK_UNCONFIRMED = "wall_clock_unconfirmed"
    RETRIED_FAILURE = "retried_failure"
    NO_OUTPUT_TO_COMPARE = "no_output_to_compare"
    METRIC_IGNORES_CODE = "metric_ignores_code"
    BENCHMARK_CAVEAT = "benchmark_caveat"
    SETUP = "setup"
    GUARD = "guard"
    LAYOUT = "layout"


_SENTENCES = {
    WarningKind.WORK_VANISHED: (
        "The work seems to have vanished: {detail} is {factor:,.0f} times better. Check that the benchmark uses the "
        "result, and that nothing is put off until later or kept from an earlier call."
    ),
    WarningKind.WALL_CLOCK_UNCONFIRMED: (
        "The gain was measured on a CPU clock, and is too small to show in {pairs:.0f} pairs on the wall clock, "
        "whose ratio is {ratio:.3f}. Set `metric.method: solo` to judge it by the wall clock alone."
    ),
    WarningKind.RETRIED_FAILURE: "A failure was retried: {detail}.",
    WarningKind.NO_OUTPUT_TO_COMPARE: (
        "same_output has nothing to compare: metric lines aside, the command prints nothing."
    ),
    WarningKind.METRIC_IGNORES_CODE: (
        "{detail} is 0 with the editable files broken too. Check that the command reads the checkout."
    ),
    WarningKind.BENCHMARK_CAVEAT: "{detail}.",
    WarningKind.SETUP: "{detail}",
    WarningKind.GUARD: "{detail}.",
    WarningKind.LAYOUT: (
        "A gain this small may be only code layout, that is, where the linker put each function. "
        "It could not be tested in other layouts: {detail}."
    ),
}


class VerdictWarning(BaseModel, frozen=True):
    """A reason to read a verdict with care. The ledger stores it: add fields only, with defaults."""

    kind: WarningKind
    detail: str = ""
    figures: dict[str, float] = {}
    """The finite numbers that the kind's sentence names."""

    @property
    def text(self) -> str:
        return _SENTENCES[self.kind].format(detail=self.detail, **self.figures)

    def to_json(self) -> dict[str, object]:
        return {"kind": self.kind.value, "text": self.text, "figures": self.figures}


def retried_failure(detail: str, output: str) -> VerdictWarning:
    last_line = one_line(output.strip().rpartition("\n")[2], 200)
    cause = f"{one_line(detail)} ({last_line})" if last_line else one_line(detail)
    return VerdictWarning(kind=WarningKind.RETRIED_FAILURE, detail=cause)


def distinct(warnings: Iterable[VerdictWarning]) -> list[VerdictWarning]:
    """Drops the warnings that say the same as an earlier one."""
    return list({warning.text: warning for warning in warnings}.values())
