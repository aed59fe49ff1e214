"""Tells a passing outage of a model's provider or the host from a proposer's failure, and finds when to retry."""

import re
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from referee.core.proposers.protocol import RETRY_TIME_UNKNOWN, Proposal
from referee.core.system import disk
from referee.core.system.host_monitor import HostMonitor

_NO_CREDIT = re.compile(
    r"(?i)credit balance is too low|(out of|insufficient) (usage )?credits|insufficient_quota|spend cap"
    r"|quota exceeded\. check your plan|openaiexception - you exceeded your current quota|upgrade to plus:"
)
_OUTAGE = re.compile(
    r"(?i)(hit|reached) your [\w -]{0,30}limit|usage limit|out of (extra )?usage"
    r"|rate.?limit|too many requests|limiting requests"
    r"|exhausted your|resource.{1,10}exhausted|quota exceeded|exceeded your current quota"
    r"|overloaded|at capacity|no capacity|high (demand|load)|service.?unavailable|internal.?server.?error|bad.?gateway"
    r"|(status|error|code|rejected)\W{1,4}(408|429|5\d\d)\b"
    r"|connection.?(error|failed|refused|reset)|unable to connect|fetch failed|stream disconnected|request timed out"
    r"|litellm\.timeout"
)
_TOO_LARGE = re.compile(r"(?i)request too large")
_DURATION = re.compile(r"(\d{1,9}(?:\.\d{1,12})?) ?(ms|[dhms])[a-z]*[ ,]*")
_RETRY_AFTER = re.compile(rf"(?i)(?:again|retry|resets?) (?:in|after) ((?:{_DURATION.pattern})+)")
_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_RETRY_AT = re.compile(
    r"(?i)(?:again|resets?) (?:at )?(?:(?P<month>[a-z]{3}) (?P<day>\d\d?)[a-z]{0,2},? (?:(?P<year>\d{4}) |at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])m(?: \((?P<zone>[\w/+-]{1,50})\))?"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def retry_if_host_failed(proposal: Proposal, monitor: HostMonitor) -> Proposal:
    """Mark a proposal to be asked for again if a full disk or a suspension spoilt it."""
    reported_full = disk.FULL_DISK_MESSAGE.search(f"{proposal.failure}\n{proposal.output}")
    signs_of_full_disk = (monitor.full_disk, reported_full)
    # A full disk can cut an edit short without any failure, but then it takes both signs to believe it.
    if all(signs_of_full_disk) or (proposal.failure and any(signs_of_full_disk)):
        cause = "No space left on the disk while the proposer worked."
    elif proposal.failure and proposal.retry_at is None and monitor.suspended:
        cause = f"Referee was suspended, and {proposal.failure}"
    else:
        return proposal
    return replace(proposal, failure=cause, fatal=False, retry_at=RETRY_TIME_UNKNOWN)


def is_out_of_credit(error: str) -> bool:
    """Tell whether the account needs topping up, which no waiting will fix."""
    return bool(_NO_CREDIT.search(error))


def is_too_large(error: str) -> bool:
    """Tell whether one request alone is over the rate limit. OpenAI answers 429 to that, but no waiting will fix it."""
    return bool(_TOO_LARGE.search(error))


def retry_at(error: str, now: float | None = None) -> float | None:
    """Return when to ask again, in Unix seconds, or None if the error is not a temporary one."""
    if not _OUTAGE.search(error) or is_too_large(error):
        return None
    now = now or time.time()
    if delay := _RETRY_AFTER.search(error):
        return now + sum(float(count) * _SECONDS_PER_UNIT[unit] for count, unit in _DURATION.findall(delay[1].lower()))
    with suppress(ValueError, LookupError, OSError):
        if match := _RETRY_AT.search(error):
            return _end_of_minute(match, now)
    return RETRY_TIME_UNKNOWN


def _end_of_minute(match: re.Match[str], now: float) -> float:
    """Parse a stated time. Agents leave out the seconds, a date that is near, and this machine's own time zone."""
    today = datetime.fromtimestamp(now, ZoneInfo(match["zone"]) if match["zone"] else None)
    hour = int(match["hour"]) % 12
    if match["half"].lower() == "p":
        hour += 12
    moment = today.replace(hour=hour, minute=int(match["minute"] or 0), second=0, microsecond=0)
    an_hour_ago = today - timedelta(hours=1)  # A limit can last a little beyond its stated end.
    if match["month"]:
        month = _MONTHS.index(match["month"].lower()) + 1
        implied_year = today.year + 1 if month < today.month else today.year
        moment = moment.replace(year=int(match["year"] or implied_year), month=month, day=int(match["day"]))
    elif moment < an_hour_ago:
        moment += timedelta(days=1)
    return moment.timestamp() + 60
