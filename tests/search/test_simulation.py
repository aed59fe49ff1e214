"""A small version of benchmarks/simulation.py."""

import simulation


def test_whole_series_hand_over_most_of_the_true_gain_and_nothing_worse(tmp_path):
    found = list(simulation.outcomes(tmp_path, "mixed", range(8)))
    assert not [each.number for each in found if each.no_better]
    assert simulation.reached(found) > 0.85
