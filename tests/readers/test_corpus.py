"""Every answer of the corpus of real reports, however the file was saved."""

import json
from pathlib import Path

import pytest

from referee.cli.read import read
from referee.configs.errors import SetupError
from referee.core.readers import Output
from referee.core.readers.metric_choice import select

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "formats"
pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not here")

SAVED = {
    "plain": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "colour": lambda text: "\n".join(f"\x1b[1;32m{line}\x1b(B\x1b[m" for line in text.split("\n")).encode(),
}
UNITS = {"time": "seconds", "p95": "seconds", "p99": "seconds", "throughput": "per second", "percent": "percent"}
UNITS |= {"allocated_bytes": "bytes", "peak_memory": "bytes"}


def entries(name):
    return json.loads((CORPUS / name).read_text())


def saved(entry, how, tmp_path):
    path = tmp_path / "report"
    path.write_bytes(SAVED[how]((CORPUS / entry["file"]).read_text(encoding="utf-8")))
    return str(path)


def row_of(entry):
    qualifier = entry.get("package") or ",".join(f"{key}={value}" for key, value in entry.get("params", {}).items())
    return f"{entry['benchmark']} [{qualifier}]" if qualifier else entry["benchmark"]


@pytest.mark.parametrize("how", SAVED)
def test_every_expected_answer(how, tmp_path, capsys):
    for entry in entries("expected.json"):
        assert read(saved(entry, how, tmp_path), benchmark=row_of(entry), name=entry["quantity"], json=True) == 0
        assert json.loads(capsys.readouterr().out) == {
            "value": pytest.approx(entry["value"], rel=1e-9, abs=0),
            "unit": UNITS.get(entry["quantity"], "count"),
            "better": entry["better"],
        }, entry


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("as_json", [True, False])
def test_what_has_no_result_is_refused(how, as_json, tmp_path):
    for entry in entries("no_result.json"):
        with pytest.raises(SetupError, match="found"):
            read(saved(entry, how, tmp_path), benchmark=entry["benchmark"], name=entry["quantity"], json=as_json)


def test_every_file_is_recognised_as_its_format(capsys):
    for entry in entries("expected.json"):
        output = Output((CORPUS / entry["file"]).read_bytes())
        assert select(output, benchmark=row_of(entry), name=entry["quantity"]).format == entry["format"]
        assert read(str(CORPUS / entry["file"])) == 0
        assert entry["format"] in capsys.readouterr().out
