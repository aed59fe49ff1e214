"""What a prepared benchmark measures, and that it replays it as it was recorded."""

import json
import random
import re
import subprocess
import tomllib
from types import SimpleNamespace

import pytest
import yaml

from referee.configs.errors import SetupError
from referee.core.prepare import inputs, recorded_harness, recorded_run, request
from referee.core.prepare.inputs import entry_points, recorded_calls
from referee.core.prepare.inputs.documents import Document, cuts

INI = """\
def quote(text):
    return repr(text)


def _name(line):
    return line.strip("[]")


def _value(text):
    return int(text) if text.isdigit() else text


def _pair(line):
    key, value = line.split(" = ")
    return key, _value(value)


def parse(text):
    sections = {}
    for line in filter(None, text.splitlines()):
        if line.startswith("["):
            section = sections[_name(line)] = {}
        else:
            section.update([_pair(line)])
    return sections
"""
INI_TESTS = """\
import ini
for number in range(30):
    ini.parse(f"[part]\\nsize = {number}\\n")
ini.quote("text")
"""
BAG = """\
class Bag:
    def __init__(self):
        self.items = []

    def add(self, item):
        if len(self.items) == 2:
            raise OverflowError
        self.items.append(item)
        return len(self.items)
"""


def ini_file(sections, prefix="host"):
    return "".join(f"[{prefix}{number}]\nport = {number}\nname = {prefix}-{number}\n\n" for number in range(sections))


def built(repo, record, **flags):
    job = request.plan(repo.root, record, None, {}, **flags)
    job.work.mkdir(parents=True)
    return recorded_harness.build(job).config


def run(repo, command):
    return subprocess.run(command, shell=True, cwd=repo.root, capture_output=True, text=True, check=True).stdout


def timed_steps(repo, name):
    workload = json.loads((repo.root / "referee-bench" / name).read_text())
    return [workload["steps"][variant[-1]] for variants in workload["inputs"] for variant in variants]


def test_a_sample_goes_to_the_entry_point_that_reads_it_and_is_cut_in_two(repo, tmp_path):
    repo.commit({"ini.py": INI, "test_ini.py": INI_TESTS})
    (tmp_path / "hosts.ini").write_bytes(b"\xef\xbb\xbf" + ini_file(600).replace("\n", "\r\n").encode())
    metric = built(repo, "python test_ini.py", samples=[tmp_path / "hosts.ini"])["metric"]
    assert (list(metric["command"]), "caveat" in metric) == (["parse, 9.4 kB"], False)
    tuning, held_out = (
        {line for step in timed_steps(repo, name) for line in step["args"][0].splitlines() if line.startswith("[")}
        for name in ("tuning.json", "unseen/held_out.json")
    )
    assert (len(tuning), len(held_out), tuning & held_out) == (300, 300, {"[host599]"})  # the last ends every part


def test_a_sample_goes_to_an_entry_point_that_takes_a_list_of_lines(repo, tmp_path):
    library = INI.replace("text.splitlines()", "map(str.strip, text)")
    repo.commit({"ini.py": library, "test_ini.py": INI_TESTS.replace('\\n")', '\\n".splitlines(True))')})
    (tmp_path / "hosts.ini").write_text(ini_file(600))
    built(repo, "python test_ini.py", samples=[tmp_path / "hosts.ini"])
    assert timed_steps(repo, "tuning.json")[0]["args"][0][:2] == ["[host0]\n", "port = 0\n"]


def test_a_sample_that_the_parser_refuses_is_not_handed_to_a_helper_that_takes_any_text(repo, tmp_path):
    repo.commit({"ini.py": INI, "test_ini.py": INI_TESTS})
    (tmp_path / "notes.txt").write_text("[notes]\n" + "no pairs here\n" * 50)
    with pytest.raises(SetupError, match=r"on notes\.txt, parse gives ValueError"):
        built(repo, "python test_ini.py", samples=[tmp_path / "notes.txt"])


@pytest.mark.parametrize(
    ("files", "origin"),
    [
        ({f"examples/{name}.ini": ini_file(200, name) for name in "ab"}, "files of the repository"),
        ({}, "inputs grown from those of the tests"),
    ],
)
def test_with_no_sample_tiny_test_inputs_give_way_to_larger_ones(repo, files, origin):
    repo.commit({"ini.py": INI, "test_ini.py": INI_TESTS, "README.md": "[see]\n(a, b); c = *d*: `e`.\n" * 900, **files})
    metric = built(repo, "python test_ini.py")["metric"]
    assert metric["description"].endswith(origin)
    assert min(len(step["args"][0]) for step in timed_steps(repo, "tuning.json")) > 1500


@pytest.mark.parametrize(("work", "origin"), [("json.loads", "files of the repository"), ("str.lower", "the tests")])
def test_data_files_go_to_a_parser_whose_tests_are_single_lines_but_not_to_what_takes_any_text(repo, work, origin):
    library = f"import json\n\n\ndef read(text):\n    return {work}(text)\n" + "# a note\n" * 50
    tests = 'import lib\nfor number in range(30):\n    lib.read(\'[{"id": %d}, {"id": 0}]\' % number)\n'
    data = {f"data/{name}.json": json.dumps([{name: number} for number in range(400)]) for name in "ab"}
    repo.commit({"lib.py": library, "test_lib.py": tests, **data})
    assert built(repo, "python test_lib.py")["metric"]["description"].endswith(origin)


def test_a_cache_that_shows_in_an_object_does_not_turn_every_call_into_a_setting(repo):
    library = """\
_known = {}


class Parser:
    def __init__(self):
        self.misses = 0

    def parse(self, text):
        if text not in _known:
            self.misses += 1
            _known[text] = text.split(".")
        return _known[text]
"""
    library += "".join(f"\n\ndef work{number}(text):\n    return Parser().parse(text)\n" for number in range(10))
    tests = "import lib\nfor name in 'abcdefgh':\n"
    tests += "".join(f"    lib.work{number}(f'{{name}}.{number}')\n" for number in range(10))
    tests += "    lib.Parser().parse(f'{name}.0')\n"
    repo.commit({"lib.py": library, "test_lib.py": tests})
    built(repo, "python test_lib.py")
    steps = timed_steps(repo, "tuning.json") + timed_steps(repo, "unseen/held_out.json")
    assert {step.get("call") for step in steps} >= {f"lib:work{number}" for number in range(10)}


def test_a_file_whose_tests_cannot_be_collected_is_left_out_whole():
    collecting = "ERROR tests/test_a.py::TestSuite - Warning\n!!! Interrupted: 1 error during collection !!!\n"
    assert recorded_run._failed_tests(collecting) == ["tests/test_a.py"]
    assert recorded_run._failed_tests("ERROR tests/test_a.py::test_b - OSError\n") == ["tests/test_a.py::test_b"]


@pytest.mark.parametrize(("summary", "most"), [("1 error", 30), ("41 failed, 1424 passed", 71), ("9000 passed", 100)])
def test_a_large_suite_may_have_more_tests_that_fail_on_this_host(summary, most):
    assert recorded_run._most_left_out(f"{summary} in 7.27s\n") == most


def test_when_no_test_is_left_the_refusal_shows_why_they_failed(repo):
    repo.commit({"ini.py": INI, "test_ini.py": "open('missing-data.json')\n"})
    job = request.plan(repo.root, "python -m pytest -q", None, {}).model_copy(update={"chose_tests": True})
    job.work.mkdir(parents=True)
    with pytest.raises(SetupError, match=r"(?s)status 2.*missing-data\.json"):
        recorded_harness.build(job)


def test_the_parts_of_a_document_that_repeats_itself_are_one_variant():
    (cut, *_) = cuts(Document("", "[part]\nsize = 1\n\n" * 100, "grown"))
    assert len(cut.windows(0, 50, 0.8, 6)) == 1


def test_objects_that_were_made_alike_keep_their_own_histories_and_a_discard_names_the_call(repo):
    job = "import bag\nfor number in range(20):\n    one = bag.Bag()\n    one.add(number)\n    one.add(-number)\n"
    repo.commit({"bag.py": BAG, "job.py": job})
    config = built(repo, "python job.py")
    (command,) = config["metric"]["command"].values()
    assert json.loads(run(repo, recorded_harness.check_command(command)))["unlike_recorded"] == []
    assert ("raises" in run(repo, command), "METRIC time=" in run(repo, command)) == (False, True)

    del config["same_behaviour"]
    config["metric"] |= {"command": f"{command.rpartition(' ')[0]} 1", "method": "solo", "max_pairs": 2}
    repo.config_file.write_text(yaml.safe_dump(config))
    repo.write({"bag.py": BAG.replace("return len(self.items)", "return len(self.items) + 40")})
    said = repo.referee("compare", "HEAD").out
    assert re.search(r"(?s)output_changed.*the result of .*\.add\(.*expected: [12] .*got: +4[12] ", said), said
    assert json.loads(run(repo, recorded_harness.check_command(command)))["unlike_recorded"] != []


def call(*names, args=(0,), leaks=False):
    steps = [{"call": name, "args": list(args), "kwargs": {}} for name in names]
    return {"name": names[-1], "steps": steps, "seconds": 1, "leaks": leaks, "raises": False}


def calls_of(workload):
    return [variants[0] for variants in workload.inputs]


def test_a_global_setting_is_no_part_of_a_workload_even_where_its_call_puts_it_back():
    work = [call("parse", args=[number]) for number in range(8)]
    recorded = [call("clear", leaks=True), call("clear", "restore"), *work]
    ((tuning, held_out),) = inputs.choose(recorded, [], None, None, from_tests=False)
    assert (len(tuning.inputs), sorted(calls_of(tuning) + calls_of(held_out), key=str)) == (4, work)


def test_the_main_work_stays_in_a_workload_though_it_fills_a_cache_that_later_calls_show():
    recorded = [call("parse", args=[number], leaks=True) for number in range(8)]
    ((tuning, held_out),) = inputs.choose(recorded, [], None, None, from_tests=False)
    assert (len(tuning.inputs), len(held_out.inputs)) == (4, 4)


def test_the_main_work_stays_in_a_workload_though_a_few_of_its_inputs_leave_a_trace():
    recorded = [call("parse", args=[number], leaks=number == 0) for number in range(9)]
    ((tuning, held_out),) = inputs.choose(recorded, [], None, None, from_tests=False)
    assert len(tuning.inputs) + len(held_out.inputs) == 9


def test_a_parser_that_all_tests_share_is_an_entry_point_without_its_earlier_uses():
    parser = {"result": 0, "path": []}
    steps = [{"call": "lib:Parser", "args": [], "kwargs": {}}]
    steps += [{"method": "parse", "args": [parser, f"line\n{number}"], "kwargs": {}} for number in range(9)]
    (entry,) = entry_points.find([{"name": "lib:Parser.parse", "steps": steps}], SimpleNamespace(sizes={}))
    assert entry.call_on(Document("", "new", "sample"))["steps"] == [steps[0], steps[1] | {"args": [parser, "new"]}]


@pytest.mark.parametrize(("odd_text", "takes_documents"), [("http://a\nb", False), ("a line\n" * 100, True)])
def test_a_few_stray_line_ends_do_not_make_addresses_into_documents(odd_text, takes_documents):
    texts = [f"http://host{number}" for number in range(200)] + [f"{odd_text}{number}" for number in range(10)]
    (entry,) = entry_points.find([call("parse", args=[text]) for text in texts], SimpleNamespace(sizes={}))
    assert entry.takes_documents == takes_documents


def test_one_large_input_or_a_long_history_does_not_hide_that_the_time_goes_to_tiny_ones():
    recorded = [call(*["add"] * 40, args=[f"{number:50}"]) for number in range(20)]
    tuning, held_out = recorded_calls.split([call("add", args=["x" * 5000]), *recorded], from_tests=False)
    assert (tuning.name, tuning.is_tiny, held_out.is_tiny) == ("add, 52 B", True, True)


def test_calls_that_share_one_large_argument_are_different_inputs():
    recorded = [call("count", args=[f"text {number}", ["stop"] * 500]) for number in range(20)]
    tuning, held_out = recorded_calls.split(recorded, from_tests=False)
    assert (len(tuning.inputs), len(held_out.inputs), tuning.name, tuning.is_tiny) == (9, 9, "count, 4 kB", False)


@pytest.mark.parametrize("seed", range(10))
def test_the_parts_of_a_structured_document_are_valid_and_hold_whole_records(seed):
    chance = random.Random(seed)
    records = [{"id": number, "note": chance.choice(['a "[" b', "}, {", ""])} for number in range(40)]
    tables = "".join(f"[[rows]]\nid = {row['id']}\nnote = {json.dumps(row['note'])}\n\n" for row in records)
    forms = [(json.dumps({"rows": records}, indent=indent), json.loads) for indent in (None, 2)]
    for text, parse in (*forms, (tables, tomllib.loads)):
        first, count = chance.randrange(20), chance.randrange(1, 15)
        rows = parse(cuts(Document("", text, "sample"))[0].part(first, count).text)["rows"]
        assert count <= len(rows) <= count + 2 and all(row in records for row in rows)
