"""Tells a proposer that is out of reach for now, and until when, from one that has failed."""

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
_SPAN = re.compile(r"(\d{1,9}(?:\.\d{1,12})?) ?(ms|[dhms])[a-z]*[ ,]*")
_AFTER = re.compile(rf"(?i)(?:again|retry|resets?) (?:in|after) ((?:{_SPAN.pattern})+)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_AT = re.compile(
    r"(?i)(?:again|resets?) (?:at )?(?:(?P<month>[a-z]{3}) (?P<day>\d\d?)[a-z]{0,2},? (?:(?P<year>\d{4}) |at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])m(?: \((?P<zone>[\w/+-]{1,50})\))?"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def excused(proposal: Proposal, monitor: HostMonitor) -> Proposal:
    """What the host spoilt is asked for again. A full disk can cut an edit short with no failure to show for it."""
    said_full = disk.FULL_DISK_MESSAGE.search(f"{proposal.failure}\n{proposal.output}")
    if (monitor.full_disk or said_full) if proposal.failure else (monitor.full_disk and said_full):
        cause = "No space left on the disk while the proposer worked."
    elif proposal.failure and proposal.retry_at is None and monitor.suspended:
        cause = f"Referee was suspended, and {proposal.failure}"
    else:
        return proposal
    return replace(proposal, failure=cause, fatal=False, retry_at=RETRY_TIME_UNKNOWN)


def is_out_of_credit(error: str) -> bool:
    """No wait mends that."""
    return bool(_NO_CREDIT.search(error))


def retry_at(error: str, now: float | None = None) -> float | None:
    """When to ask again, in Unix seconds. None if the error is not one that passes."""
    if not _OUTAGE.search(error):
        return None
    now = now or time.time()
    if after := _AFTER.search(error):
        return now + sum(float(count) * _SECONDS[unit] for count, unit in _SPAN.findall(after[1].lower()))
    with suppress(ValueError, LookupError, OSError):
        if at := _AT.search(error):
            return _end_of_minute(at, now)
    return RETRY_TIME_UNKNOWN


def _end_of_minute(at: re.Match[str], now: float) -> float:
    """The tools leave out the seconds, the date if it is near, and the time zone if it is this machine's."""
    today = datetime.fromtimestamp(now, ZoneInfo(at["zone"]) if at["zone"] else None)
    hour = int(at["hour"]) % 12 + 12 * (at["half"].lower() == "p")
    moment = today.replace(hour=hour, minute=int(at["minute"] or 0), second=0, microsecond=0)
    just_past = today - timedelta(hours=1)  # a limit can outlast its stated end a little
    if at["month"]:
        month = _MONTHS.index(at["month"].lower()) + 1
        moment = moment.replace(int(at["year"] or today.year + (month < today.month)), month, int(at["day"]))
    elif moment < just_past:
        moment += timedelta(days=1)
    return moment.timestamp() + 60
