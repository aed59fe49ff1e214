"""Puts the result of a statistical test into words."""

from referee.core.model.text import counted, row_name
from referee.core.stats.datatypes import DecisionBasis, TestResult

_SENTENCES: dict[DecisionBasis, str] = {
    "estimate": "{change}",
    "gain": "{change} where {needed} is needed{and_real}",
    "real": "{change}, and real{sure}",
    "no_loss": "{change}, and no loss over {limit}{sure}",
    "short": "{change}, {short}",
    "near": "{change}, which is real but not shown to reach the {needed} needed",
    "short_of_tie": "{change}, {short}, and not shown to be a tie",
    "loss": "{change}, where at most {limit} may be lost",
    "row_loss": "{change}, where no workload may lose over {limit}",
    "totals": "{change} in a typical pair, but {total} in total",
    "totals_unsure": "{change} in a typical pair, but the totals do not show it",
    "unsure": "{change}, which {pairs} cannot settle{sure}",
    "out_of_pairs": "{change}, which {pairs} cannot settle{sure}; {needed} is needed",
    "noise": "{change}, in too much noise to show a gain; {needed} is needed",
    "one_run": "{change}, which is within the noise of one run",
    "beyond": "{change}, beyond the limit ({tolerated}){sure}",
    "within": "{change}, not shown to be beyond the limit ({tolerated})",
}


def _size(result: TestResult, gain: float) -> str:
    if not result.sizes.fractions:
        return f"{abs(gain):.4g}"
    percent = float(f"{100 * abs(gain):.3g}")  # three digits, and never an exponent
    return f"{percent:g}%"


def _change(result: TestResult, gain: float) -> str:
    if not gain:
        return "no change"
    return f"{_size(result, gain)} {'better' if gain > 0 else 'worse'}"


def describe_change(result: TestResult) -> str:
    change = _change(result, result.sizes.gain)
    return f"{change} on {row_name(result.sizes.row)}" if result.sizes.row else change


def describe(result: TestResult) -> str:
    sizes = result.sizes
    confidence = f" at {100 * sizes.confidence:g}% confidence" if sizes.confidence else ""
    needed = _size(result, sizes.needed)
    sentence = _SENTENCES[result.basis].format(
        change=describe_change(result),
        needed=needed if sizes.needed else "any gain",
        short=f"short of the {needed} needed" if sizes.needed else "where a gain is needed",
        limit=_size(result, sizes.tolerated),
        tolerated=_change(result, sizes.tolerated),
        total=_change(result, sizes.total),
        pairs=counted(sizes.pairs, "pair"),
        sure=confidence,
        and_real=f", and real{confidence}" if confidence else "",
    )
    if result.gained and result.gained != sizes.row:
        alone = f"{row_name(result.gained)} alone is {_change(result, sizes.row_gain)}"
        return f"{sentence}; {alone}, which `gain_on: any` would keep"
    return sentence
