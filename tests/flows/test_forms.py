"""The UI submits every default of a form, where the API's callers leave them out."""

import pytest
from prefect.utilities.schema_tools import validate

from referee.flows.optimize import optimize
from referee.flows.verify import verify


@pytest.mark.parametrize("flow", [optimize, verify], ids=lambda flow: flow.name)
def test_the_server_accepts_a_form_that_nobody_touched(flow):
    schema = flow.parameters.model_dump_for_openapi()
    defaults = {name: field["default"] for name, field in schema["properties"].items() if "default" in field}
    assert len(defaults) > 2
    assert [error.message for error in validate(defaults, schema)] == []
