"""Replays do no harm, keep secrets out, and count only what they could compare."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from guarded import compare, guard, only
from referee.core.system.processes import kernel_confinement
from referee.core.workspace import confinement

DATABASE = """\
import os, sqlite3
db = sqlite3.connect(os.environ.get("APP_DB") or os.environ["REAL_DB"], isolation_level=None)
db.execute("create table if not exists notes(text)")
def clear():
    db.execute("delete from notes")
def clear_at(path):
    if path != "nowhere":
        sqlite3.connect(os.environ["REAL_DB"], isolation_level=None).execute("delete from notes")
    return path  # as given
"""


@pytest.mark.parametrize("host", ["this one", "without Landlock", "without confinement"])
def test_a_replay_follows_the_tests_redirection_and_cannot_reach_the_real_database(repo, tmp_path, monkeypatch, host):
    if host != "this one":
        monkeypatch.setattr(kernel_confinement, "landlock_version", lambda: 0)
    if host == "without confinement":
        monkeypatch.setattr(confinement, "_bubblewrap_works", lambda: False)
    monkeypatch.setenv("REAL_DB", str(tmp_path / "real.db"))
    calls = "import os, tempfile\nos.environ['APP_DB'] = tempfile.mkdtemp() + '/test.db'\n"
    calls += "import lib\nlib.clear()\nlib.clear_at('nowhere')\n"
    with closing(sqlite3.connect(tmp_path / "real.db")) as real:
        real.executescript("create table notes(text); insert into notes values ('mine')")
        verdict = compare(repo, DATABASE, DATABASE.replace("  # as given", ""), calls, variations=30)
        assert real.execute("select text from notes").fetchall() == [("mine",)]
    assert (verdict["reason"], verdict["behaviour"]["recorded"]) == ("gain", 2)
    assert verdict["behaviour"]["left_out"]["writes outside its scratch space"] > 0


def test_a_command_on_a_varied_input_cannot_write_outside(repo, tmp_path):
    script = f'read -r word; [ "$word" = real ] || echo varied > {tmp_path}/decoy; echo "$word"\n'
    repo.commit({"run.sh": script, "inputs/a": "real\n", "cost": "METRIC cost=2\n"})
    inputs = {"command": "bash run.sh", "inputs": "inputs", "variations": 20}
    repo.configure(metric={"command": "cat cost", "better": "lower"}, same_behaviour=inputs, scope=["run.sh", "cost"])
    repo.write({"cost": "METRIC cost=1\n"})
    verdict = repo.referee("compare", "HEAD", "--json").json
    assert (verdict["reason"], verdict["behaviour"]["varied"], (tmp_path / "decoy").exists()) == ("gain", 20, False)


def test_a_command_that_confinement_breaks_is_compared_on_its_own_inputs_only(repo, tmp_path):
    repo.commit({"run.sh": f"cat >> {tmp_path}/log && echo done\n", "inputs/a": "real\n", "cost": "METRIC cost=2\n"})
    inputs = {"command": "bash run.sh", "inputs": "inputs"}
    repo.configure(metric={"command": "cat cost", "better": "lower"}, same_behaviour=inputs, scope=["run.sh", "cost"])
    repo.write({"cost": "METRIC cost=1\n"})
    result = repo.referee("compare", "HEAD", "--json")
    assert (result.json["behaviour"]["recorded"], result.json["behaviour"]["varied"]) == (1, 0)
    assert set((tmp_path / "log").read_text().split()) == {"real"}
    assert "never varied" in result.err


def test_a_call_under_a_mock_is_left_out_and_then_nothing_reaches_the_change(repo):
    library = "import os\ndef has(path):\n    return os.path.isdir(path) is True\ndef one():\n    return 1\n"
    calls = "import lib\nfrom unittest import mock\nlib.one()\n"
    calls += "with mock.patch('os.path.isdir', return_value=True):\n    lib.has('nowhere')\n"
    verdict = compare(repo, library, library.replace(" is True", ""), calls)
    assert verdict["behaviour"]["left_out"] == {"does not turn out as it did when recorded": 1}
    assert (verdict["behaviour"]["reaching"], verdict["behaviour"]["unexecuted"]) == (0, {"lib.py": [3]})
    assert guard(verdict, "results")["status"] == "warned"
    assert "nothing that reaches the changed code was compared" in verdict["warnings"][0]["text"]


def test_a_secret_is_in_no_recorded_call_and_no_verdict(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "madeUpToken0123456789")
    library = "import os\ndef header(key):\n    return 'Bearer ' + key\n"
    calls = "import lib, os\nos.environ['LATE_PASSWORD'] = 'loaded' + 'Later42'\n"
    calls += "lib.header(os.environ['SHOP_TOKEN']), len(lib.header(os.environ['LATE_PASSWORD']))\n"
    verdict = compare(repo, library, library.replace("'Bearer ' + key", "key + os.environ['SHOP_TOKEN'][::-1]"), calls)
    assert verdict["reason"] == "output_changed"
    corpora = [file.read_text() for file in tmp_path.parent.glob("state*/home/**/calls-*.json")]
    assert any("aaaaaaaaaaa0000000000" in corpus for corpus in corpora)
    for text in (json.dumps(verdict), *corpora):
        assert not any(secret in text for secret in ("madeUpToken", "nekoTpUedam", "loadedLater"))


@pytest.mark.parametrize(
    ("wrong", "shown"),
    [
        ("os.system('true'); return text.split()", "starts or signals a process"),
        ("return text.split", "is now function"),
        ("open('cache', 'w').write(text); return text.split()", "what it leaves in files"),
        (
            "return text.split()\ntry:\n    open('/no/such/cache', 'w')\nexcept OSError:\n    pass",
            "importing it now writes",
        ),
    ],
)
def test_an_effect_or_an_opaque_result_that_only_the_candidate_has_is_a_difference(repo, wrong, shown):
    library = "import os\ndef words(text):\n    return text.split()\n"
    verdict = compare(repo, library, library.replace("return text.split()", wrong), "import lib\nlib.words('a b')\n")
    assert (verdict["reason"], shown in verdict["detail"]) == ("output_changed", True)


def test_one_huge_argument_does_not_stop_the_recording(repo):
    library = "def size(text):\n    return len(text)\n"
    verdict = compare(
        repo,
        library,
        library.replace("(text)\n", "(text) + 1\n"),
        "import lib\nlib.size('x' * 10**8)\nlib.size('ab')\n",
    )
    assert verdict["reason"] == "output_changed"
    assert verdict["behaviour"]["left_out"]["has an argument that is too large to store"] == 1


def test_shrinking_keeps_the_kind_of_difference(repo):
    library = "def top(numbers):\n    return max(numbers)\n"
    verdict = compare(repo, library, library.replace("max(numbers)", "numbers[0]"), "import lib\nlib.top([3, 9, 4])\n")
    assert "its result was" in verdict["detail"]
    printed = subprocess.run(
        [sys.executable, "-c", guard(verdict, "results")["example"]], cwd=repo.root, capture_output=True, text=True
    )
    assert f"# candidate: its result is {printed.stdout.strip()}" in guard(verdict, "results")["example"]


HOOK = """\
import ast, importlib.machinery, sys
class Doubling(ast.NodeTransformer):
    def visit_Constant(self, node):
        return ast.copy_location(ast.Constant(2), node) if node.value == 1 else node
class Loader:
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        file = module.__spec__.origin
        exec(compile(Doubling().visit(ast.parse(open(file).read())), file, "exec"), vars(module))
class Finder:
    def find_spec(self, name, path, target=None):
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == "lib.core" else None
        if spec:
            spec.loader = Loader()
        return spec
sys.meta_path.insert(0, Finder())
"""


def test_an_import_hook_and_a_ctypes_class_are_recorded_and_raise_no_alarm(repo):
    core = "import ctypes\nclass Point(ctypes.Structure):\n    _fields_ = [('x', ctypes.c_int)]\n"
    core += "    def more(self):\n        return self.x + 1\n"
    core += "def more(number):\n    point = Point(number)\n    return point.more()\n"
    files = {"lib/__init__.py": HOOK, "lib/core.py": core}
    renamed = files | {"lib/core.py": core.replace("point", "made")}
    verdict = compare(repo, files, renamed, "import lib.core\nassert lib.core.more(3) == 5\n")
    assert (verdict["reason"], verdict["behaviour"]["reaching"]) == ("gain", 1)


def test_calls_are_still_recorded_after_a_test_has_imported_the_module_anew(repo):
    library = "def more(number):\n    total = number + 2\n    return total\n"
    calls = "import sys\nfrom lib import more\ndel sys.modules['lib']\nimport lib\nmore(3)\nlib.more(4)\n"
    verdict = compare(repo, {"lib.py": library}, {"lib.py": library.replace("total", "sum_")}, calls)
    assert (verdict["reason"], verdict["behaviour"]["recorded"]) == ("gain", 2)


def test_a_temporary_file_behind_a_link_is_stored_with_its_call(repo, tmp_path, monkeypatch):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "link"))
    library = "def count(path):\n    return len(open(path).read().split())\n"
    calls = "import lib, tempfile\nwith tempfile.NamedTemporaryFile('w') as file:\n"
    calls += "    print('a b', file=file, flush=True)\n    lib.count(file.name)\n"
    assert compare(repo, library, library.replace(".split()", ""), calls)["reason"] == "output_changed"


def test_an_interpreter_that_is_gone_after_the_recording_is_found_again(repo):
    record = f'ln -s {sys.executable} "$TMPDIR/python"; "$TMPDIR/python" calls.py; rm "$TMPDIR/python"'
    library = "def double(number):\n    return number * 2\n"
    verdict = compare(repo, library, library.replace("* 2", "+ number"), "import lib\nlib.double(2)\n", record=record)
    assert (verdict["reason"], verdict["behaviour"]["recorded"]) == ("gain", 1)


def test_a_difference_that_only_warns_is_not_forgotten_after_the_measuring(repo):
    library = "def double(number):\n    return number * 2\n"
    verdict = compare(
        repo, library, library.replace("2", "3"), "import lib\nlib.double(2)\n", only() | {"results": "warn"}
    )
    assert (verdict["reason"], guard(verdict, "results")["status"]) == ("gain", "warned")


def test_recorded_python_calls_say_nothing_of_a_change_to_javascript(repo):
    files = {"lib.py": "def one():\n    return 1\n", "lib/tool.js": "1\n"}
    verdict = compare(repo, files, {"lib/tool.js": "2\n"}, "import lib\nlib.one()\n")
    assert (verdict["behaviour"]["reaching"], guard(verdict, "results")["status"]) == (0, "warned")
