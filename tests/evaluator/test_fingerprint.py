"""An unchanged config keeps the fingerprint that an earlier release gave it."""

import json

from referee.configs.schema import Config
from referee.core.evaluator.definition import _evaluator_json

RELEASED_METRIC_KEYS = [
    *("command", "held_out", "name", "better", "min_gain", "gain_on", "target", "format", "file", "benchmark"),
    *("regex", "path", "warmup", "confidence", "max_pairs", "method", "held_out_needs"),
]


def fingerprinted(**metric):
    return json.loads(_evaluator_json(Config.model_validate({"metric": {"command": "true", **metric}})))["metric"]


def test_a_newer_key_of_the_metric_counts_only_once_it_is_set():
    assert list(fingerprinted()) == RELEASED_METRIC_KEYS
    assert [objective["name"] for objective in fingerprinted(also="peak_memory")["also"]] == ["peak_memory"]
