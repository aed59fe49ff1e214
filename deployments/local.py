"""Runs a flow in this process."""

from referee.configs.errors import SetupError
from referee.core.state.series import Series
from referee.deployments.server import connected


def optimize(series: Series, *, verbose: bool = False) -> None:
    with connected(verbose=verbose):
        from referee.flows.optimize import optimize

        optimize.with_options(flow_run_name=series.id)(series=str(series.directory))


def verify(series: Series, *, verbose: bool = False) -> None:
    if not series.finished:
        fix = "Wait for it, or end it with `referee stop`" if series.is_live() else "Go on with `referee run --resume`"
        raise SetupError(f"Series {series.id} has not finished. {fix}.")
    with connected(verbose=verbose):
        from referee.flows.verify import verify

        verify.with_options(flow_run_name=f"verify-{series.id}")(series=str(series.directory))
