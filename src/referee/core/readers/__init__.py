"""Reads the metric from the output of the user's own tools.

`choose` looks at the baseline's first run and decides which value is the metric. `extract` then reads that value from
every run. The parsers for the individual tools are in `formats/`.
"""

from referee.core.readers.comparability import why_not_comparable
from referee.core.readers.errors import Crashed, NoMetric
from referee.core.readers.extraction import RunValues, extract, secondary_values
from referee.core.readers.metric_choice import MetricChoice, choose
from referee.core.readers.number_parsing import scale_of_name
from referee.core.readers.output import MAX_BYTES, Output
from referee.core.readers.output_filter import without_metric
from referee.core.readers.registry import FORMATS

__all__ = [
    "FORMATS",
    "MAX_BYTES",
    "Crashed",
    "MetricChoice",
    "NoMetric",
    "Output",
    "RunValues",
    "choose",
    "extract",
    "scale_of_name",
    "secondary_values",
    "why_not_comparable",
    "without_metric",
]
