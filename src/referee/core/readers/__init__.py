"""Reads the metric from what a user's own tool prints."""

from referee.core.readers.choice import Choice, choose
from referee.core.readers.errors import Crashed, NoMetric
from referee.core.readers.extraction import Extracted, extract, secondary_values
from referee.core.readers.figures import scale_of_name
from referee.core.readers.guards import lost_ground
from referee.core.readers.metric_free import behaviour
from referee.core.readers.registry import FORMATS
from referee.core.readers.source import MAX_BYTES, Output

__all__ = [
    "FORMATS",
    "MAX_BYTES",
    "Choice",
    "Crashed",
    "Extracted",
    "NoMetric",
    "Output",
    "behaviour",
    "choose",
    "extract",
    "lost_ground",
    "scale_of_name",
    "secondary_values",
]
