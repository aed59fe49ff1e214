"""The end of a series, however it comes: the branch is placed and the report written."""

from collections.abc import Iterator
from contextlib import contextmanager

from referee.core import report
from referee.core.home import remove
from referee.core.search.session import Session
from referee.core.state.records import Finished
from referee.core.verifying import verification


def finish(session: Session) -> None:
    series = session.series
    warning = session.point_at(series.result)
    session.record(Finished(warnings=[warning] if warning else []))
    report.write(series)


@contextmanager
def finishing_if_interrupted(session: Session) -> Iterator[None]:
    """Signals and cancels arrive as exceptions that are no `Exception`. No Prefect call is made on this path."""
    series = session.series
    before = series.finished
    try:
        yield
    except Exception:
        raise
    except BaseException:
        if not series.baseline:
            remove(series.directory)
        elif series.finished is before:
            series.refresh()
            session.stop("interrupted")
            if before or not series.verification:
                verification.record_interruption(session)
            finish(session)
        raise
