"""Ways to a better number that are no improvement."""

import math

from referee.core.readers.extraction import Extracted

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


def lost_ground(reference: Extracted, candidate: Extracted) -> str | None:
    """Why the candidate's number cannot be compared with the reference's, if it cannot."""
    before, after = reference.guards, candidate.guards
    if "out_of" in before and "out_of" not in after:
        return f"the score is no longer out of {before['out_of']:g}"
    for sentences, sign in ((_MAY_NOT_FALL, -1), (_MAY_NOT_RISE, 1), (_MAY_NOT_CHANGE, 0)):
        for key, sentence in sentences.items():
            change = after[key] - before[key] if key in before and key in after else 0
            if change and change * sign >= 0:
                return f"{sentence}: {after[key]:g}, against {before[key]:g} before"
    for key, what in _UNDER_LOAD.items():
        old, new = ((guards.get(key, 0), guards.get("requests", 0)) for guards in (before, after))
        if _fails_more(*old, *new):
            return f"{new[0]:g} {what} in {new[1]:g} requests, against {old[0]:g} in {old[1]:g} before"
    return None


def _fails_more(old_errors: float, old_requests: float, errors: float, requests: float) -> bool:
    """Any error where there was none; otherwise a share of errors that is higher by more than chance."""
    if not errors or not old_errors:
        return errors > 0
    old_requests, requests = max(old_requests, 1), max(requests, 1)
    pooled = (old_errors + errors) / (old_requests + requests)
    # Four standard errors, as this is asked of every pair of a trial.
    chance = 4 * math.sqrt(pooled * max(1 - pooled, 0.1) * (1 / old_requests + 1 / requests))
    return errors / requests - old_errors / old_requests > max(chance, 0.01)
