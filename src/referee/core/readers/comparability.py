"""Ways to a better number that are no improvement."""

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
_UNDER_LOAD = {"http_errors": "HTTP errors", "socket_errors": "socket errors", "failed_checks": "failed checks"}
_IN_EACH_ITERATION = {"http_requests": "requests", "checks": "checks"}


def why_not_comparable(reference: RunValues, candidate: RunValues) -> str | None:
    """Why the candidate's number cannot be compared with the reference's, if it cannot."""
    before, after = reference.sanity_counts, candidate.sanity_counts
    if "out_of" in before and "out_of" not in after:
        return f"the score is no longer out of {before['out_of']:g}"
    for sentences, sign in ((_MAY_NOT_FALL, -1), (_MAY_NOT_RISE, 1), (_MAY_NOT_CHANGE, 0)):
        for key, sentence in sentences.items():
            change = after[key] - before[key] if key in before and key in after else 0
            change += min(-change, _subtests_mended(before, after)) if key == "tests_run" and change < 0 else 0
            if change and change * sign >= 0:
                return f"{sentence}: {after[key]:g}, against {before[key]:g} before"
    for key, what in _UNDER_LOAD.items():
        old, new = ((sanity_counts.get(key, 0), sanity_counts.get("requests", 0)) for sanity_counts in (before, after))
        if _fails_more(*old, *new):
            return f"{new[0]:g} {what} in {new[1]:g} requests, against {old[0]:g} in {old[1]:g} before"
    return _less_work(before, after) if before.get("iterations") else None


def _subtests_mended(before: dict[str, float], after: dict[str, float]) -> float:
    """How many of the reference's failures may have been subtests, where its report does not list them."""
    return max(0, min(before.get("unlisted_failures", 0), after.get("subtests", 0) - before.get("subtests", 0)))


def _less_work(before: dict[str, float], after: dict[str, float]) -> str | None:
    old_count, count = before["iterations"], after.get("iterations", 0)
    if not count:
        return f"no iteration finished, against {old_count:g} before"
    if _fails_more(old := before.get("thrown", 0), old_count, new := after.get("thrown", 0), count):
        return f"the script threw in {new:g} of {count:g} iterations, against {old:g} of {old_count:g} before"
    for key, what in _IN_EACH_ITERATION.items():
        if _fewer_in_each(old := before.get(key, 0), old_count, new := after.get(key, 0), count):
            return (
                f"less work was done: {new:g} {what} in {count:g} iterations, against {old:g} in {old_count:g} before"
            )
    return None


def _fewer_in_each(old: float, old_count: float, new: float, count: float) -> bool:
    """Whether all of them went, or exactly so many from every iteration, or more than a random script would vary by."""
    fall = old / old_count - new / count
    if fall <= 0:
        return False
    is_exact = fall >= 1 and (old - new) % count == 0 if count == old_count else old % old_count == new % count == 0
    # Four standard errors, if an iteration's count varies by half its mean, and never under those of a rare event.
    mean = old / old_count
    chance = 4 * max(mean / 2, math.sqrt(mean) if mean < 1 else 0) * math.sqrt(1 / old_count + 1 / count)
    return (is_exact and count > 1) or (not new and mean >= 1) or fall > max(chance, 0.02 * mean)


def _fails_more(old_errors: float, old_requests: float, errors: float, requests: float) -> bool:
    """Any error where there was none; otherwise a share of errors that is higher by more than chance."""
    if not errors or not old_errors:
        return errors > 0
    old_requests, requests = max(old_requests, 1), max(requests, 1)
    pooled = (old_errors + errors) / (old_requests + requests)
    # Four standard errors, as this is asked of every pair of a trial.
    chance = 4 * math.sqrt(pooled * max(1 - pooled, 0.1) * (1 / old_requests + 1 / requests))
    return errors / requests - old_errors / old_requests > max(chance, 0.01)
