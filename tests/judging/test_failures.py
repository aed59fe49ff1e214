"""A failure that is retried is recorded, and one that only the candidate has counts against it."""

import itertools
import random

import pytest

from offline import judged, run_offline
from referee.core.judging.scripted_executor import Script, ScriptedRun
from referee.core.methods.pairing.comparison import DRAWS

LOOKS_LIKE_THE_HOST = ScriptedRun("OSError: too many open files\n", exit_code=1)


def failing_check(pattern):
    """The candidate's check fails on the runs that the pattern marks with an x, and passes after its end."""
    runs = itertools.chain(pattern, itertools.repeat("."))

    def play(call):
        cost = int(call.files["cost.txt"])
        if call.command == "check" and cost < 100 and next(runs) == "x":
            return LOOKS_LIKE_THE_HOST
        return ScriptedRun(f"done\nMETRIC cost={cost}\n")

    return Script(play)


@pytest.mark.parametrize(("pattern", "reason"), [("xx", "check_failed"), ("x....x", "check_failed"), ("x", "gain")])
def test_a_second_failure_of_the_candidate_alone_discards_it(repo, pattern, reason):
    repo.commit({"cost.txt": "100\n"})
    repo.configure(checks="check")
    verdict = judged(repo, failing_check(pattern), {"cost.txt": "50\n"}).verdict
    (warning,) = verdict.warnings
    assert (verdict.reason, warning.kind) == (reason, "retried_failure")
    assert "too many open files" in warning.text


@pytest.mark.parametrize(("pattern", "answer"), [("", "Yes"), ("x", "Yes, with care"), (".x", "Yes, with care")])
def test_an_excused_failure_in_a_trial_or_in_verification_reaches_the_answer(repo, pattern, answer):
    repo.commit({"cost.txt": "100\n"})
    repo.patch("Halve it", {"cost.txt": "50\n"})
    repo.configure(checks="check", same_output=True, metric={"command": "bench", "held_out": "held", "better": "lower"})
    series = run_offline(repo, failing_check(pattern))
    report = (series.directory / "report.md").read_text()
    assert series.status == "improved"
    assert ("Yes, with care" in report, "too many open files" in report) == (answer != "Yes", answer != "Yes")
    assert [warning["kind"] for warning in series.to_json()["verification"]["warnings"]] == (
        ["retried_failure"] if pattern else []
    )


@pytest.mark.parametrize(("always", "reason"), [(True, "gain"), (False, "crash")])
def test_a_crash_on_a_shared_core_is_excused_only_if_the_two_copies_conflict(repo, always, reason):
    rng, shared_runs = random.Random(1), itertools.count()

    def play(call):
        is_new = call.files["side"] == "new"
        crashes = is_new and call.shared and (always or next(shared_runs) == 2)
        return ScriptedRun("done\n", (0.1 if is_new else 0.2) * rng.gauss(1, 0.01), exit_code=int(crashes))

    repo.commit({"side": "old"})
    repo.configure(metric={"command": "bench", "name": "wall_time"})
    assert judged(repo, Script(play), {"side": "new"}).verdict.reason == reason


def test_no_candidate_is_called_worse_beside_an_interval_that_includes_a_gain(repo):
    DRAWS.seed(7)
    rng = random.Random(7)
    script = Script(lambda call: ScriptedRun(f"METRIC cost={float(call.files['cost']) * rng.lognormvariate(0, 0.1)}\n"))
    repo.commit({"cost": "100"})
    repo.configure(metric={"command": "bench", "better": "lower"})
    verdicts = [judged(repo, script, {"cost": "103"}).verdict for _ in range(12)]
    unsure = [verdict for verdict in verdicts if verdict.interval and verdict.interval[0] < 1]
    assert {verdict.reason for verdict in unsure} <= {"inconclusive", "small_gain"}
    assert any(verdict.ratio > 1.02 for verdict in unsure)
    assert all(verdict.interval[1] < 100 * verdict.ratio for verdict in verdicts if verdict.interval)
