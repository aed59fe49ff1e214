"""A tool's output as a series reads it."""

from pathlib import Path

from referee.configs.schema import Metric
from referee.core.readers import Output, choose, extract

FIXTURES = Path(__file__).parents[1] / "fixtures" / "readers"


def fixture(name):
    return (FIXTURES / name).read_text(encoding="utf-8")


def chosen(text, exit_code=0, command="x", goal="", **options):
    return choose(Metric(command=command, **options), Output(text.encode(), exit_code=exit_code), goal)


def run(choice, text, exit_code=0):
    return extract(choice, Output(text.encode(), exit_code=exit_code))
