"""The end of a series, however it comes: the branch is placed and the report written."""

from collections.abc import Iterator
from contextlib import contextmanager

from referee.configs.errors import SetupError
from referee.core import report
from referee.core.ledger.records import Finished
from referee.core.ledger.series import Series
from referee.core.search import verification
from referee.core.search.session import Session
from referee.core.system.disk import require_room
from referee.core.system.signals import held_back


def finish(session: Session) -> None:
    series = session.series
    with held_back():
        warning = session.point_at(series.result)
        session.record(Finished(warnings=[warning] if warning else []))
        report.write(series)


def require_finished(series: Series) -> None:
    if not series.finished:
        fix = "Wait for it, or end it with `referee stop`" if series.is_live() else "Go on with `referee run --resume`"
        raise SetupError(f"Series {series.id} has not finished. {fix}.")


@contextmanager
def finishing_if_interrupted(session: Session) -> Iterator[None]:
    """Signals and cancels arrive as exceptions that are no `Exception`. No Prefect call is made on this path."""
    series = session.series
    before, verified = series.finished, len(series.verifications)
    try:
        yield
    except Exception:
        require_room(series.directory)
        raise
    except BaseException:
        with held_back(deliver=False):
            series.refresh()
            if series.baseline and (not series.finished or series.finished is before):
                session.stop("interrupted")
                if not series.verification or (before and len(series.verifications) == verified):
                    verification.record_interruption(session)
                finish(session)
        raise
