"""Prefect's server may be busy, or set up for other work."""

import httpx
import pytest

from projects import COST, reasons


def client(statuses, patience):
    from referee.tasks.connection import _BusyRetry

    transport = httpx.MockTransport(lambda request: httpx.Response(next(statuses), json=dict(request.headers)))
    return httpx.Client(transport=transport, auth=_BusyRetry(patience))


def test_a_busy_server_is_asked_again_with_the_password_in_its_address():
    answer = client(iter([503, 503, 201]), patience=60).post("http://user:word@prefect.invalid/api", json={})
    assert (answer.status_code, answer.json()["authorization"]) == (201, "Basic dXNlcjp3b3Jk")


def test_a_server_that_stays_busy_is_given_up():
    with pytest.raises(httpx.HTTPStatusError, match="503"):
        client(iter([503, 201]), patience=0).post("http://prefect.invalid/api")


@pytest.mark.slow
def test_a_default_result_storage_elsewhere_is_never_loaded(project):
    from prefect.settings import PREFECT_DEFAULT_RESULT_STORAGE_BLOCK, temporary_settings

    project.commit(COST)
    project.configure(proposer={"command": "echo 50 > cost.txt"}, budget={"trials": 1})
    with temporary_settings({PREFECT_DEFAULT_RESULT_STORAGE_BLOCK: "s3-bucket/results"}):
        assert reasons(project.run()) == ["gain"]
        assert project.referee("verify").status == 0
