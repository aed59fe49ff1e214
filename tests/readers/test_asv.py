"""What asv 0.6.6 printed and stored. asv.txt and asv.json are from one run."""

import pytest

from referee.core.readers import NoMetric, Output
from referee.core.readers.output import DecodedOutput
from referee.core.readers.registry import read_as
from reports import chosen, fixture, run

LONG = "a" * 30


def rows_of(text):
    return {row.name: row for row in read_as("asv", DecodedOutput.of(Output(text.encode()))).rows}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.translate(str.maketrans("·±μ", "-~u")),
    ],
    ids=["plain", "crlf", "ascii"],
)
def test_the_text_says_what_the_result_file_does(saved):
    printed, stored = rows_of(saved(fixture("asv.txt"))), rows_of(fixture("asv.json"))
    assert len(printed) == len(stored) == 19
    for (name, row), (full_name, stored_row) in zip(printed.items(), stored.items(), strict=True):
        assert full_name.endswith(name.removeprefix("..."))
        assert (row.problem, row.skipped) == (stored_row.problem, stored_row.skipped)
        expected = {key: value.number for key, value in stored_row.values.items()}
        assert {key: value.number for key, value in row.values.items()} == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(
    ("file", "row", "name", "value"),
    [
        ("asv.txt", f"b.Three.time_three(2, {LONG}, float)", "time", 245e-9),
        ("asv-wide.txt", f"b.Three.time_three(2, {LONG}, float)", "time", 562e-9),
        ("asv-wide.txt", "b.Sort.time_sort(1000, a b)", "time", 60.2e-6),
        ("asv.txt", "b.peakmem_list", "peak_memory", 31.2e6),
        ("asv.json", "b.track_size", "value", 42),
    ],
)
def test_a_row_has_one_name_however_its_table_is_folded(file, row, name, value):
    choice = chosen(fixture(file), benchmark=row)
    assert (choice.format, choice.name) == ("asv", name)
    assert list(run(choice, fixture(file)).values.values()) == [pytest.approx(value)]


def test_a_skipped_combination_is_left_out_and_a_failed_one_is_refused():
    assert len(chosen(fixture("asv-wide.txt")).rows) == 11
    with pytest.raises(NoMetric, match="it failed"):
        chosen(fixture("asv.txt"), exit_code=2, name="time")


def test_a_candidate_cannot_gain_by_skipping_a_benchmark():
    text = fixture("asv-wide.txt")
    with pytest.raises(NoMetric, match="skipped"):
        run(chosen(text), text.replace("63.0±10μs", "   n/a   "))
