"""`same_behaviour`, on real interpreters and commands."""

import shutil
import socket
from collections import Counter
from pathlib import Path

import pytest

import offline
from guarded import only
from projects import reasons
from referee.core.behaviour import corpus
from referee.core.behaviour.injected.call_runner import TOO_SLOW
from referee.core.behaviour.replayer import CallOutcome

project = offline.project

LIBRARY = """\
import math, random, time

def _split(text):
    return text.split()

def words(text):
    return _split(text)

def evens(numbers):
    return (each for each in numbers if each % 2 == 0)

def ranked(numbers):
    return sorted(numbers)

def unique(numbers):
    return set(numbers), math.nan

def parse(text):
    return int(text)

def third(number):
    return number / 3

def now():
    return time.time(), random.random()
"""
CALLS = """\
import lib
lib.words("one two"), list(lib.evens([1, 2, 4])), lib.ranked([3, 1, 2]), lib.unique([1, 1, 2])
lib.parse("12"), lib.third(10.0), lib.now()
"""
METRIC = {"command": "echo METRIC size=$(wc -c < lib.py)", "better": "lower"}


def verdict_on(repo, old, new, library=LIBRARY, calls=CALLS, **options):
    assert old in library
    if not repo.config_file.exists():
        repo.commit({"lib.py": library, "calls.py": calls})
        guard = {"record": "python calls.py", "variations": 400} | options
        repo.configure(metric=METRIC, same_behaviour=guard, scope="lib.py", guards=only())
    repo.write({"lib.py": library.replace(old, new)})
    result = repo.referee("compare", "HEAD", "--json")
    assert result.status < 2, result.err
    return result.json


def test_each_kind_of_difference_is_shown_with_a_small_example(repo):
    changes = {
        ("text.split()", "[each for each in text.split(' ') if each]"): "lib.words(",
        ("each % 2 == 0", "each % 2 == 0 and each > 0"): "lib.evens(",
        ("return sorted(numbers)", "numbers.sort(); return numbers[:]"): "afterwards, argument 1",
        ("return int(text)", "return int(text) if text.strip() else {}[text]"): "ValueError, and is now KeyError",
    }
    for (old, new), shown in changes.items():
        verdict = verdict_on(repo, old, new)
        assert (verdict["reason"], verdict["runs"]) == ("output_changed", 0)
        assert shown in verdict["detail"] and len(verdict["detail"]) < 160


def test_private_names_and_calls_that_do_not_repeat_are_no_difference(repo):
    for old, new in (
        ("_split", "_cut"),
        ("time.time(), random.random()", "1, 2"),
        ("set(numbers), math.nan", "{*numbers}, math.nan"),
    ):
        assert verdict_on(repo, old, new)["reason"] == "gain"


@pytest.mark.parametrize(("tolerance", "reason"), [(0, "output_changed"), (1e-9, "worse")])
def test_floats_may_differ_by_the_tolerance(repo, tolerance, reason):
    verdict = verdict_on(repo, "number / 3", "number * (1 / 3)", tolerance=tolerance, variations=0)
    assert verdict["reason"] == reason


@pytest.mark.slow
def test_arrays_and_frames_are_compared_by_content(repo):
    library = "import numpy, pandas\n\ndef table(values):\n    return pandas.DataFrame({'a': numpy.abs(values)})\n"
    given = {"library": library, "calls": "import lib, numpy\nlib.table(numpy.array([1.0, 2.0, numpy.nan]))\n"}
    assert verdict_on(repo, "numpy.abs(values)", "abs(values)", **given)["reason"] == "gain"
    assert verdict_on(repo, "numpy.abs(values)", "values", **given)["reason"] == "output_changed"


def test_no_replay_writes_outside_connects_or_starts_a_process(repo, tmp_path):
    log = tmp_path / "log"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        library = f"""\
import os, socket
def note(text):
    with open({str(log)!r}, "a") as file:
        file.write("noted\\n")
def rare(number):
    if number < 0:
        os.system("echo started >> {log}")
    if number > 50:
        socket.create_connection({listener.getsockname()})
    if number == 0:
        note("")
    while number == 9:
        pass
    return number + 0
"""
        verdict = verdict_on(repo, " + 0", "", library, "import lib\nlib.note('a'), lib.rare(5)\n", variations=60)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert (verdict["reason"], log.read_text()) == ("gain", "noted\n")


@pytest.mark.parametrize("command", ["bash count.sh < {input}", "bash count.sh"])
def test_a_command_that_differs_only_without_a_final_newline_is_caught(repo, command):
    repo.commit({"count.sh": "grep -c ''\n", "corpus/a.txt": "one\ntwo\n", "corpus/b.txt": "three\n"})
    metric = METRIC | {"command": "echo METRIC size=$(wc -c < count.sh)"}
    repo.configure(metric=metric, same_behaviour={"command": command, "inputs": "corpus"}, scope="count.sh")
    repo.write({"count.sh": "wc -l\n"})
    verdict = repo.referee("compare", "HEAD", "--json").json
    assert verdict["reason"] == "output_changed"
    assert verdict["detail"].startswith("the input '")


def test_a_series_tells_the_proposer_and_the_reader(project, tmp_path):
    library = "def words(text):\n    'Padding, to be cut.'\n    return text.split()\n\ndef unused():\n    return 100\n"
    project.commit({"lib.py": library, "calls.py": "import lib\nassert lib.words('a b') == ['a', 'b']\n"})
    edits = f"""cat > {tmp_path}/brief; case $REFEREE_TRIAL in
        1) sed -i "s/split()/split(' ')/;/Padding/d" lib.py;; 2) sed -i 's/100/1/' lib.py;; esac; echo Shorter"""
    guard = {"checks": "python calls.py", "same_behaviour": {"record": "python calls.py", "variations": 100}}
    guard["guards"] = only()
    project.configure(metric=METRIC, scope="lib.py", proposer={"command": edits}, budget={"trials": 2}, **guard)
    series = project.run()
    assert (reasons(series), series["status"]) == (["output_changed", "gain"], "improved")
    assert "lib.words(" in (tmp_path / "brief").read_text()
    opening = Path(series["report"]).read_text()[:2500]
    for said in ("Yes, with care", "lib.py:6", "Trial 1 passed the checks and still changed behaviour"):
        assert said in opening
    assert '"witnesses": ["{' in (Path(series["directory"]) / "ledger.jsonl").read_text()


def test_calls_that_never_end_do_not_use_up_the_time_of_the_others():
    class Hanging:
        def replay(self, calls, seconds, detail):
            outcomes = []
            for call in calls:
                hangs = call["name"] == "forever"
                outcomes.append(CallOutcome(digest="", problem=TOO_SLOW if hangs else None, seconds=2 if hangs else 0))
                if sum(outcome.seconds for outcome in outcomes) > seconds:
                    break
            return outcomes

    left_out = Counter()
    survey = corpus._first_outcomes(Hanging(), [{"name": "forever"}, {"name": "parse"}] * 50, left_out)
    assert (len(survey), left_out) == (50, {TOO_SLOW: 7, corpus.UNTRIED: 43})


def test_a_change_that_ignores_a_setting_is_caught_before_it_is_kept(project):
    library = "SEP = [None]\n\ndef use(sep):\n    SEP[0] = sep\n\ndef words(text):\n    return text.split(SEP[0])\n"
    project.commit({"lib.py": library, "calls.py": "import lib\nlib.words('a b,c')\nlib.use(',')\n"})
    for subject, argument in (("Spaces only", "' '"), ("No setting", "")):  # the first leaves an input to try again
        project.patch(subject, {"lib.py": library.replace("(SEP[0])", f"({argument})")})
    project.configure(metric=METRIC, scope="lib.py", same_behaviour={"record": "python calls.py", "variations": 100})
    series = project.run()
    assert (reasons(series), series["verification"]["status"]) == (["output_changed", "output_changed"], "skipped")
    assert "lib.use(" in series["trials"][1]["detail"]


@pytest.mark.parametrize(
    ("guard", "cause"),
    [
        ({"record": "true"}, "started no Python"),
        ({"record": "python -c pass"}, "called no public function"),
        ({"command": "cat", "inputs": "nowhere"}, "no files in a folder nowhere"),
        ({"command": "cat"}, "both command and inputs"),
    ],
)
def test_a_guard_that_would_compare_nothing_is_refused(repo, guard, cause):
    repo.commit({"lib.py": LIBRARY})
    repo.configure(metric=METRIC, same_behaviour=guard)
    repo.write({"lib.py": ""})
    result = repo.referee("compare", "HEAD")
    assert (result.status, cause in result.err) == (2, True)


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs Rust")
@pytest.mark.slow
def test_a_rust_parser_that_differs_on_a_trailing_newline_is_caught_from_a_corpus_without_one(repo):
    source = """fn main() {
    let text = std::io::read_to_string(std::io::stdin()).unwrap();
    println!("{:?}", text.lines().map(|line| line.parse::<i64>().ok()).collect::<Vec<_>>());
}
"""
    repo.commit({"main.rs": source, "corpus/a": "1\n22", "corpus/b": "-3"})
    guard = {"command": "./main", "inputs": "corpus"}
    metric = METRIC | {"command": "echo METRIC size=$(wc -c < main.rs)"}
    repo.configure(setup="rustc main.rs", metric=metric, same_behaviour=guard, scope="main.rs")
    repo.write({"main.rs": source.replace("lines()", "split('\\n')")})
    assert repo.referee("compare", "HEAD", "--json").json["reason"] == "output_changed"
