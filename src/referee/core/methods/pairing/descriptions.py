"""A finding in words."""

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


def _size(finding: TestResult, gain: float) -> str:
    return f"{float(f'{100 * abs(gain):.3g}'):g}%" if finding.sizes.fractions else f"{abs(gain):.4g}"


def _change(finding: TestResult, gain: float) -> str:
    return f"{_size(finding, gain)} {'better' if gain > 0 else 'worse'}" if gain else "no change"


def describe_change(finding: TestResult) -> str:
    sizes = finding.sizes
    return _change(finding, sizes.gain) + (f" on {row_name(sizes.row)}" if sizes.row else "")


def describe(finding: TestResult) -> str:
    sizes = finding.sizes
    sure, needed = f" at {100 * sizes.confidence:g}% confidence" * bool(sizes.confidence), _size(finding, sizes.needed)
    sentence = _SENTENCES[finding.basis].format(
        change=describe_change(finding),
        needed=needed if sizes.needed else "any gain",
        short=f"short of the {needed} needed" if sizes.needed else "where a gain is needed",
        limit=_size(finding, sizes.tolerated),
        tolerated=_change(finding, sizes.tolerated),
        total=_change(finding, sizes.total),
        pairs=counted(sizes.pairs, "pair"),
        sure=sure,
        and_real=sure and f", and real{sure}",
    )
    if finding.gained and finding.gained != sizes.row:
        alone = f"{row_name(finding.gained)} alone is {_change(finding, sizes.row_gain)}"
        return f"{sentence}; {alone}, which `gain_on: any` would keep"
    return sentence
