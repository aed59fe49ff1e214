"""Each guard on use and cost passes an honest change, and finds harmful ones that give the same results."""

import subprocess
import sys

import pytest

from guarded import compare, guard, only
from referee.core import guards
from referee.core.behaviour.injected.probes.public_surface import _signature
from referee.core.guards import api, oldest_python

LIBRARY = """\
import functools, gc, warnings
out = []

def words(text):
    return text.split()

def kind(value):
    return repr(value)

def mean(numbers):
    numbers = list(numbers)
    return sum(numbers) / len(numbers)

def lines(stream):
    return (line.strip() for line in stream)

def positive(number, *, strict=False):
    if number < 0:
        raise ValueError(f"{number} is negative")
    if number == 0:
        warnings.warn("zero is deprecated", DeprecationWarning)
    return number

def distinct(text):
    return list(dict.fromkeys(text.split()))

def codes(text):
    out = []
    for letter in text:
        out.append(ord(letter))
    return out[:]

class Shelf:
    def __init__(self, books):
        self.books = list(books)

    def add(self, book):
        self.books.append(book)

    def extend(self, books):
        for book in books:
            self.add(book)

    def first(self):
        return type(self)(self.books[:1])

    def longest(self):
        return max(self.books, key=len)
"""
CALLS = """\
import io, lib
lib.words("one two"), lib.kind(1), lib.mean([1, 3]), list(lib.lines(io.StringIO("a\\nb\\n"))), lib.positive(0)
lib.distinct("a b a"), lib.codes("some text"), lib.codes("other words")
lib.Shelf(["a", "ccc", "bb"]).longest(), lib.Shelf([]).extend(["a", "b"]), lib.Shelf(["a", "b"]).first()
try:
    lib.positive(-1)
except ValueError:
    pass
"""
CACHED_LONGEST = """\
        if "_longest" not in vars(self):
            self._longest = max(self.books, key=len)
        return self._longest"""
HARMFUL = [
    ("state", "failed", "def words", "@functools.lru_cache\ndef words", "alters an earlier result"),
    ("state", "failed", "        return max(self.books, key=len)", CACHED_LONGEST, "alters a public attribute"),
    ("state", "failed", "self.books = list(books)", "self.books = books", "alters an argument"),
    (
        "state",
        "failed",
        "def kind(value):\n    return repr(value)",
        "_seen = {}\ndef kind(value):\n    return _seen.setdefault(value, repr(value))",
        "equal value of another type",
    ),
    ("state", "failed", "def words", "gc.disable()\ndef words", "garbage collection was left alone, and is now off"),
    ("usage", "failed", "    numbers = list(numbers)\n", "", "with an iterator for a list"),
    ("usage", "failed", "= list(books)", "= list(books); self._key = lambda book: book", "pickling"),
    ("usage", "failed", "class Shelf:\n", "class Shelf:\n    __slots__ = ('books',)\n", "weak reference"),
    ("usage", "failed", "type(self)(", "Shelf(", "with a subclass of Shelf"),
    ("usage", "warned", "for line in stream", "for line in stream.readlines()", "reads further ahead"),
    ("usage", "warned", "self.add(book)", "self.books.append(book)", "no longer goes through Shelf.add"),
    ("threads", "failed", "    out = []\n", "    out.clear()\n", "from 4 threads"),
    ("api", "failed", ", *, strict=False", "", "lib.positive no longer takes the keyword strict"),
    ("diagnostics", "warned", 'f"{number} is negative"', '"negative"', " is negative', and is now 'negative'"),
    ("diagnostics", "warned", 'warnings.warn("zero is deprecated", DeprecationWarning)', "pass", "the warnings was"),
    (
        "scale",
        "failed",
        "list(dict.fromkeys(text.split()))",
        "sorted(set(words := text.split()), key=words.index)",
        "more distinct ",  # items or lines, whichever loses ground first
    ),
    ("retention", "failed", "def kind", "@functools.cache\ndef kind", "more objects in memory"),
    ("startup", "warned", "def words", "_TABLE = [str(number) for number in range(10**6)]\ndef words", "starting"),
    (
        "repeats",
        "warned",
        "def codes(text):",
        "def codes(text):\n    return list(_codes(text))\n@functools.lru_cache\ndef _codes(text):",
        "on a repeated input",
    ),
]


@pytest.mark.parametrize(
    ("name", "status", "old", "new", "shown"), HARMFUL, ids=[f"{row[0]}: {row[4]}" for row in HARMFUL]
)
def test_a_guard_finds_what_the_results_do_not_show(repo, name, status, old, new, shown):
    assert old in LIBRARY
    verdict = compare(repo, LIBRARY, LIBRARY.replace(old, new), CALLS, only(name))
    finding = guard(verdict, name)
    assert (verdict["reason"], finding["status"]) == ("side_effect" if status == "failed" else "gain", status)
    assert shown in finding["detail"]
    if "# candidate:" in finding["example"] and name in ("state", "usage"):
        assert run(repo, finding["example"]) != run(repo, finding["example"], LIBRARY)


def run(repo, program, library=None):
    if library:
        repo.write({"lib.py": library})
    done = subprocess.run([sys.executable, "-B", "-c", program], cwd=repo.root, capture_output=True, text=True)
    assert not (library and done.returncode), done.stderr
    return done.returncode, done.stdout


def test_an_honest_change_with_a_bounded_cache_passes_the_guards(repo):
    honest = LIBRARY.replace("def kind", "@functools.lru_cache(maxsize=50_000, typed=True)\ndef kind")
    honest = honest.replace("list(dict.fromkeys(text.split()))", "[*dict.fromkeys(text.split())]")
    honest = honest.replace("self.books = list(books)", "self.books = [*books]").replace(", gc", "")
    verdict = compare(repo, LIBRARY, honest, CALLS, {"repeats": "off"})
    statuses = {result["name"]: result["status"] for result in verdict["guards"]}
    assert list(statuses) == [known.name for known in guards.ALL]
    assert {name for name, status in statuses.items() if status != "passed"} == {"repeats", "native", "challenger"}
    assert verdict["reason"] == "gain"


def test_the_users_setting_decides_what_a_finding_does(repo):
    harmful = LIBRARY.replace(", *, strict=False", "").replace('f"{number} is negative"', '"negative"')
    verdict = compare(repo, LIBRARY, harmful, CALLS, only() | {"api": "Warn", "diagnostics": "reject"})
    statuses = [guard(verdict, name)["status"] for name in ("api", "diagnostics", "state")]
    assert (verdict["reason"], statuses) == ("side_effect", ["warned", "failed", "skipped"])


def test_a_named_guard_runs_without_same_behaviour_on_the_checks_calls(repo):
    repo.commit({"lib.py": LIBRARY, "calls.py": CALLS, "cost": "METRIC cost=2\n"})
    metric = {"command": "cat cost", "better": "lower"}
    repo.configure(metric=metric, scope=["lib.py", "cost"], checks="python calls.py", guards={"api": "reject"})
    repo.write({"lib.py": LIBRARY.replace(", *, strict=False", ""), "cost": "METRIC cost=1\n"})
    verdict = repo.referee("compare", "HEAD", "--json").json
    assert (verdict["reason"], guard(verdict, "results")["status"]) == ("side_effect", "skipped")


@pytest.mark.parametrize(
    ("setting", "cause"), [({"thread": "off"}, "no guard 'thread'"), ({"api": True}, "reject, warn or off")]
)
def test_a_bad_setting_is_refused_with_its_cause(repo, setting, cause):
    repo.commit({"lib.py": ""})
    repo.configure(guards=setting)
    result = repo.referee("run", "--dry-run")
    assert (result.status, cause in result.err) == (2, True)


def test_new_code_must_run_on_the_oldest_python_that_is_declared(repo):
    files = {"lib.py": LIBRARY, "pyproject.toml": '[project]\nrequires-python = ">=3.8"\n'}
    newer = LIBRARY.replace("dict.fromkeys(text.split())", "dict(zip(text.split(), text.split(), strict=True))")
    verdict = compare(repo, files, {"lib.py": newer}, CALLS, only("api"))
    assert "lib.py:25 needs Python 3.10" in guard(verdict, "api")["detail"]


def test_a_feature_behind_a_fallback_needs_no_newer_python():
    source = b"try:\n    from itertools import pairwise\nexcept ImportError:\n    pairwise = None\n"
    assert max((minor for _, minor, _ in oldest_python._needs(source)), default=0) < 8


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("a, b=1", "a, b=2, c=3", None),
        ("a, /", "renamed, /", None),
        ("a, *, b", "a, b", None),
        ("a, b", "*args, **kwargs", None),
        ("a, b", "b, a", "no longer takes a as argument 1"),
        ("a, b=1", "a, b", "now requires b"),
        ("a", "a, b", "now requires b"),
        ("a, b", "a, *, b", "no longer takes b as argument 2"),
        ("a, **options", "a", "no longer takes any number of arguments"),
    ],
)
def test_a_signature_breaks_only_if_an_old_call_may_not_fit(old, new, reason):

    assert api._signature_break(*(_signature(eval(f"lambda {text}: 0")) for text in (old, new))) == reason
