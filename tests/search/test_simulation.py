"""A small version of benchmarks/simulation.py."""

import simulation


def test_whole_series_hand_over_most_of_the_true_gain_and_nothing_worse(tmp_path):
    found = list(simulation.outcomes(tmp_path, "mixed", range(8)))
    assert not [each.number for each in found if each.no_better]
    assert simulation.reached(found) > 0.85


def test_exploring_builds_on_no_candidate_whose_rare_seeds_are_known_to_be_slow(tmp_path):
    found = list(simulation.outcomes(tmp_path, "mixed", range(1, 2), "explore"))
    assert "rare slow seed 0.854: worse" in found[0].story
    assert found[0].delivered and not found[0].harmful
