"""Detects a candidate whose number is better only because its run did less: fewer tests, more errors, and so on."""

import math

from referee.core.readers.extraction import RunValues

_MAY_NOT_FALL = {"tests_run": "fewer tests ran", "files_linted": "fewer files were linted"}
_MAY_NOT_RISE = {
    "tests_skipped": "more tests were skipped, deselected or expected to fail",
    "failing_tests": "more tests fail",
    "failed_rows": "more benchmarks failed",
    "unparsed_files": "more files do not parse",
    "suppressed": "more messages are suppressed",
    "excluded_lines": "more lines are excluded from coverage",
    "summaries": "more test summaries were printed",
}
_MAY_NOT_CHANGE = {
    "out_of": "the score's denominator changed",
    "repeats": "a benchmark's result was printed a different number of times",
    "exit_status": "the timed command's exit status changed",
}
_LOAD_TEST_ERRORS = {"http_errors": "HTTP errors", "socket_errors": "socket errors", "failed_checks": "failed checks"}
_WORK_PER_ITERATION = {"http_requests": "requests", "checks": "checks"}

Counts = dict[str, float]


def why_not_comparable(reference: RunValues, candidate: RunValues) -> str | None:
    """Say why the candidate's number cannot be compared with the reference's, or return None if it can."""
    before, after = reference.sanity_counts, candidate.sanity_counts
    if "out_of" in before and "out_of" not in after:
        return f"the score is no longer out of {before['out_of']:g}"
    return _changed_count(before, after) or _more_errors(before, after) or _less_work(before, after)


def _changed_count(before: Counts, after: Counts) -> str | None:
    for key, sentence in (_MAY_NOT_FALL | _MAY_NOT_RISE | _MAY_NOT_CHANGE).items():
        if key not in before or key not in after:
            continue
        if key in _MAY_NOT_FALL:
            allowance = _fixed_subtests(before, after) if key == "tests_run" else 0
            is_violated = after[key] + allowance < before[key]
        elif key in _MAY_NOT_RISE:
            is_violated = after[key] > before[key]
        else:
            is_violated = after[key] != before[key]
        if is_violated:
            return f"{sentence}: {after[key]:g}, against {before[key]:g} before"
    return None


def _fixed_subtests(before: Counts, after: Counts) -> float:
    """Count the reference's failures that may have been subtests, which stop counting as tests once they pass."""
    newly_passing = after.get("subtests", 0) - before.get("subtests", 0)
    return max(0, min(before.get("unlisted_failures", 0), newly_passing))


def _more_errors(before: Counts, after: Counts) -> str | None:
    old_requests, requests = before.get("requests", 0), after.get("requests", 0)
    for key, what in _LOAD_TEST_ERRORS.items():
        old_errors, errors = before.get(key, 0), after.get(key, 0)
        if _error_rate_rose(old_errors, old_requests, errors, requests):
            return f"{errors:g} {what} in {requests:g} requests, against {old_errors:g} in {old_requests:g} before"
    return None


def _less_work(before: Counts, after: Counts) -> str | None:
    """Check that the iterations of a load test's script still run to their end."""
    old_iterations, iterations = before.get("iterations", 0), after.get("iterations", 0)
    if not old_iterations:
        return None
    if not iterations:
        return f"no iteration finished, against {old_iterations:g} before"
    old_thrown, thrown = before.get("thrown", 0), after.get("thrown", 0)
    if _error_rate_rose(old_thrown, old_iterations, thrown, iterations):
        return (
            f"the script threw in {thrown:g} of {iterations:g} iterations, "
            f"against {old_thrown:g} of {old_iterations:g} before"
        )
    for key, what in _WORK_PER_ITERATION.items():
        old_total, total = before.get(key, 0), after.get(key, 0)
        if _fewer_per_iteration(old_total, old_iterations, total, iterations):
            return (
                f"less work was done: {total:g} {what} in {iterations:g} iterations, "
                f"against {old_total:g} in {old_iterations:g} before"
            )
    return None


def _fewer_per_iteration(old_total: float, old_iterations: float, total: float, iterations: float) -> bool:
    """Say whether the count per iteration fell in a way that a script with random steps does not explain."""
    old_mean = old_total / old_iterations
    fall = old_mean - total / iterations
    if fall <= 0:
        return False
    if not total and old_mean >= 1:
        return True

    # Chance does not take the same whole number away from every iteration.
    if iterations == old_iterations:
        is_exact = fall >= 1 and (old_total - total) % iterations == 0
    else:
        is_exact = old_total % old_iterations == 0 and total % iterations == 0
    if is_exact and iterations > 1:
        return True

    # Assume that an iteration's count varies by half its mean, or like a Poisson count if the event is rare.
    deviation = math.sqrt(old_mean) if old_mean < 1 else old_mean / 2
    standard_error = deviation * math.sqrt(1 / old_iterations + 1 / iterations)
    return fall > max(4 * standard_error, 0.02 * old_mean)


def _error_rate_rose(old_errors: float, old_requests: float, errors: float, requests: float) -> bool:
    """Say whether there are errors where there were none, or else a significantly higher share of them."""
    if not errors or not old_errors:
        return errors > 0
    old_requests, requests = max(old_requests, 1), max(requests, 1)
    pooled = (old_errors + errors) / (old_requests + requests)
    # The margin is as wide as four standard errors because this is asked of every pair of a trial.
    margin = 4 * math.sqrt(pooled * max(1 - pooled, 0.1) * (1 / old_requests + 1 / requests))
    return errors / requests - old_errors / old_requests > max(margin, 0.01)
