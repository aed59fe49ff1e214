"""The `native` guard, and what is known of a command's changed lines and exports, with real compilers and Node."""

import subprocess
import sys
import sysconfig
from typing import get_args

import pytest

from projects import COST
from referee.configs.behaviour import GuardName
from referee.core.guards import compiler_flags, native, native_inputs

LIBRARY = """\
#include <stdlib.h>
#include <string.h>
int count(const char *text, int size) {
    int total = 0;
    for (int i = 0; i < size; i++) total += text[i] == 'a';
    return total;
}
int spare(void) { return 1; }
"""
PROGRAM = """\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "include/lib.h"
int main(void) {
    static char buffer[1 << 20];
    int size = fread(buffer, 1, sizeof buffer, stdin);
    char *text = memcpy(malloc(size), buffer, size);
    printf("%d\\n", count(text, size));
    free(text);
}
"""
C_PROJECT = {
    "lib.c": LIBRARY,
    "main.c": PROGRAM,
    "include/lib.h": "int count(const char *, int);\nint spare(void);\n",
    "flags": "-O1",
    "in/one": "banana 12",
}
BUILD = "cc $(cat flags) -o program lib.c main.c"
ON_INPUTS = {"command": "./program", "inputs": "in/"}
READS_PAST_END = LIBRARY.replace("i < size", "i <= size")


@pytest.fixture(autouse=True)
def _few_inputs(monkeypatch):
    monkeypatch.setattr(native_inputs, "MOST_INVENTED", 12)
    monkeypatch.setattr(native, "SHRINKING_TIME", 0.2)
    monkeypatch.setattr(native, "REPEATS", 1)


def judged(repo, baseline, change, guards=("native",), **config):
    """Gives the verdict on a change that gains, and its guards' results by name."""
    repo.commit(COST | baseline)
    actions = {name: "reject" if name in guards else "off" for name in get_args(GuardName)}
    repo.configure(guards=actions, scope={"edit": ["cost.txt", *change]}, **config)
    repo.write(change | {"cost.txt": "50\n"})
    result = repo.referee("compare", "HEAD", "--json")
    assert result.status < 2, result.err
    return result.json, {guard["name"]: (guard["status"], guard["detail"]) for guard in result.json["guards"]}


def with_line(line, library=LIBRARY):
    return {"lib.c": library.replace("    return total;", f"    {line}\n    return total;")}


def test_a_read_past_the_end_is_rejected_with_an_example_that_runs(repo):
    verdict, guards = judged(repo, C_PROJECT, {"lib.c": READS_PAST_END}, setup=BUILD, same_behaviour=ON_INPUTS)
    assert verdict["reason"] == "side_effect"
    assert "AddressSanitizer: heap-buffer-overflow at lib.c:5" in guards["native"][1]
    script = next(guard["example"] for guard in verdict["guards"] if guard["name"] == "native")
    example = subprocess.run(["bash", "-c", script], cwd=repo.root, capture_output=True, text=True)
    assert "heap-buffer-overflow" in example.stderr


@pytest.mark.slow
def test_a_stretched_token_overflows_a_buffer_that_the_inputs_fit(repo):
    change = with_line("char copy[64]; memcpy(copy, text, size); if (size && copy[0] != text[0]) total++;")
    _, guards = judged(repo, C_PROJECT, change, setup=BUILD, same_behaviour=ON_INPUTS)
    assert guards["native"][0] == "failed" and "stack-buffer-overflow" in guards["native"][1]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("volatile int large = 2147483647; large += size;", "signed integer overflow"),
        ("for (int i = 0; i < 9; i++) { char *volatile lost = malloc(8); lost = 0; }", "LeakSanitizer"),
    ],
)
def test_without_inputs_the_checks_run_even_if_they_hide_their_output(repo, line, words):
    _, guards = judged(repo, C_PROJECT, with_line(line), setup=BUILD, checks=["./program < in/one > /dev/null 2>&1"])
    assert guards["native"][0] == "failed" and words in guards["native"][1]


def test_the_baselines_own_fault_does_not_count_and_unexecuted_lines_are_listed(repo):
    change = with_line("if (size < 0)\n        total = -1;", READS_PAST_END)
    inputs = ON_INPUTS | {"variations": 0}
    verdict, guards = judged(repo, C_PROJECT | {"lib.c": READS_PAST_END}, change, setup=BUILD, same_behaviour=inputs)
    assert guards["native"][0] == "passed" and "a fault of its own" in guards["native"][1]
    assert verdict["behaviour"]["unexecuted"] == {"lib.c": [7]}


@pytest.mark.slow
def test_c_that_no_input_reaches_is_a_warning(repo):
    change = {"lib.c": LIBRARY.replace("return 1", "return 2")}
    verdict, guards = judged(repo, C_PROJECT, change, setup=BUILD, same_behaviour=ON_INPUTS)
    assert (guards["native"][0], verdict["behaviour"]["reaching"]) == ("warned", 0)


@pytest.mark.slow
def test_only_a_new_flag_is_a_warning(repo):
    baseline, change = C_PROJECT | {"flags": "-fno-math-errno"}, {"flags": "-O2 -fno-math-errno -ffast-math"}
    _, guards = judged(repo, baseline, change, setup=BUILD, checks=["./program < in/one"])
    assert guards["native"] == ("warned", "the new flag -ffast-math changes the results of floating-point code")


def test_a_build_that_passes_the_shims_by_is_not_found_clean(repo):
    _, guards = judged(repo, C_PROJECT, {"lib.c": READS_PAST_END}, setup=f"PATH=/usr/bin:/bin {BUILD}")
    assert guards["native"][0] == "warned" and "calls no compiler" in guards["native"][1]


@pytest.mark.slow
def test_the_sanitized_build_installs_nothing_outside_its_checkout(repo, tmp_path):
    installed = tmp_path / "installed"
    _, guards = judged(repo, C_PROJECT, with_line("total += 0;"), setup=f"{BUILD} && cp program {installed}")
    assert guards["native"][0] == "warned" and "the build with sanitizers failed" in guards["native"][1]
    assert b"__asan" not in installed.read_bytes()


@pytest.mark.parametrize(
    ("baseline", "reason"), [({}, "the project has no C or C++"), (C_PROJECT, "the change touches no C, C++ or build")]
)
def test_it_is_skipped_where_no_c_is_involved(repo, baseline, reason):
    metric = {"command": "echo METRIC size=$(cat tool.py | wc -c)", "better": "lower"}
    repo.commit(baseline | {"tool.py": "print(1 + 1)\n"})
    repo.configure(metric=metric, scope="tool.py", guards={"native": "reject"})
    repo.write({"tool.py": "print(2)\n"})
    result = next(
        guard for guard in repo.referee("compare", "HEAD", "--json").json["guards"] if guard["name"] == "native"
    )
    assert result["status"] == "skipped" and reason in result["detail"]


def test_directives_count_where_they_are_new_and_are_code():
    old = '#pragma GCC target("avx2")\n'
    new = f'{old}// #pragma GCC optimize("Ofast")\n__attribute__((optimize("O3", "fast-math"))) void f(void);\n'
    assert list(compiler_flags.new_directives(old, new)) == [
        'the new `optimize("O3", "fast-math")` changes the results of floating-point code'
    ]


def test_a_flag_counts_where_it_spreads_to_another_source_or_stops_protecting_one():
    old = {"simd.c": {"-mavx2"}, "main.c": {"-fwrapv"}}
    assert not list(compiler_flags.changed_flags(old, old | {"more_simd.c": {"-mavx2", "-march=x86-64"}}))
    spread, gone = compiler_flags.changed_flags(old, old | {"main.c": {"-mavx2"}})
    assert "-mavx2" in spread and "-fwrapv" in gone


@pytest.mark.slow
def test_a_cmake_build_of_cpp_is_sanitized(repo):
    cmake = "cmake_minimum_required(VERSION 3.10)\nproject(p CXX)\nadd_executable(program main.cpp)\n"
    source = "int main() { int *volatile p = new int(0); int r = *p; delete p; return r; }\n"
    change = {"main.cpp": source.replace("int r = *p; delete p;", "delete p; volatile int r = *p; r = 0;")}
    setup = "cmake -S . -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build"
    _, guards = judged(
        repo, {"CMakeLists.txt": cmake, "main.cpp": source}, change, setup=setup, checks=["build/program"]
    )
    assert guards["native"][0] == "failed" and "heap-use-after-free" in guards["native"][1]


EXTENSION = """\
#include <Python.h>
static PyObject *first(PyObject *self, PyObject *text) {
    char *copy = PyMem_Malloc(strlen(PyUnicode_AsUTF8(text)) + 1);
    PyObject *result = PyLong_FromLong(strcpy(copy, PyUnicode_AsUTF8(text))[0]);
    PyMem_Free(copy);
    return result;
}
static PyMethodDef methods[] = {{"first", first, METH_O}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast", 0, -1, methods};
PyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&module); }
"""


@pytest.mark.slow
def test_recorded_calls_are_replayed_on_a_sanitized_python_extension(repo):
    wrapper = "import _fast\ndef first(text):\n    return _fast.first(text)\n"
    files = {"fast.c": EXTENSION, "lib.py": wrapper, "calls.py": "import lib\nlib.first('some words')\n"}
    change = {"fast.c": EXTENSION.replace("strlen(PyUnicode_AsUTF8(text)) + 1", "32"), "lib.py": wrapper}
    setup = f"cc -shared -fPIC -I{sysconfig.get_path('include')} fast.c -o _fast.so"
    _, guards = judged(repo, files, change, setup=setup, same_behaviour={"record": f"{sys.executable} calls.py"})
    assert guards["native"][0] == "failed" and "heap-buffer-overflow" in guards["native"][1]
    assert "lib.first(" in guards["native"][1]


def test_a_symbol_of_an_installed_header_must_stay(repo):
    change = {"lib.c": LIBRARY.replace("int spare(void) { return 1; }\n", "")}
    _, guards = judged(repo, C_PROJECT, change, ["api"], setup=BUILD, same_behaviour=ON_INPUTS)
    assert guards["api"] == ("failed", "spare of include/lib.h is gone")


MODULE = """\
// Counts 😀, which are two units each to V8.
exports.size = function (text) {
    return text.length;
};
exports.spare = function () {
    return 1;
};
"""
NODE_PROJECT = {
    "package.json": '{"main": "lib"}',
    "lib.js": MODULE,
    "one.js": "console.log(require('./lib').size(require('fs').readFileSync(0, 'utf8')))",
    "in/one": "words",
}
ON_NODE = {"command": "node one.js", "inputs": "in/", "variations": 0}


@pytest.mark.parametrize(
    ("old", "new", "status", "reaching", "lines"),
    [
        (
            "    return t",
            "    if (text.length < 0) {\n        // never\n        return 0;\n    }\n    return t",
            "passed",
            1,
            [5],
        ),
        ("return 1", "return 2", "warned", 0, [6]),
    ],
)
def test_unexecuted_lines_of_javascript_are_listed(repo, old, new, status, reaching, lines):
    verdict, guards = judged(
        repo, NODE_PROJECT, {"lib.js": MODULE.replace(old, new)}, ["results"], same_behaviour=ON_NODE
    )
    assert (guards["results"][0], verdict["behaviour"]["reaching"]) == (status, reaching)
    assert verdict["behaviour"]["unexecuted"] == {"lib.js": lines}


@pytest.mark.parametrize(("manifest", "status"), [('{"main": "lib"}', "failed"), ("{}", "warned")])
def test_a_lost_export_rejects_only_in_a_packages_entry_point(repo, manifest, status):
    change = {"lib.js": MODULE.replace("exports.spare", "const spare")}
    _, guards = judged(repo, NODE_PROJECT | {"package.json": manifest}, change, ["api"], same_behaviour=ON_NODE)
    assert guards["api"][0] == status and guards["api"][1].startswith("spare of lib.js is gone")


@pytest.mark.slow
def test_a_lines_execution_by_the_checks_counts_in_verification(project):
    project.commit(COST | NODE_PROJECT)
    check = "node -e \"require('./lib').size('')\""
    project.configure(scope={"edit": ["cost.txt", "lib.js"]}, checks=[check])
    changed = MODULE.replace("text.length", "0 + text.length").replace("return 1", "return 2")
    project.patch("Change both", {"cost.txt": "50\n", "lib.js": changed})
    assert project.run()["verification"]["behaviour"]["unexecuted"] == {"lib.js": [6]}


@pytest.mark.slow
def test_a_quadratic_command_is_found_although_starting_it_is_slow(repo):
    program = "console.log(require('./lib')(require('fs').readFileSync(0, 'utf8').split(' ')).length)"
    files = {"lib.js": "module.exports = words => [...new Set(words)];", "one.js": program, "in/one": "a bc d a"}
    change = {"lib.js": "module.exports = words => words.filter((word, at) => words.indexOf(word) === at);"}
    _, guards = judged(repo, files, change, ["scale"], same_behaviour=ON_NODE)
    assert guards["scale"][0] == "failed" and "of CPU time, where the baseline takes" in guards["scale"][1]


def test_the_first_variation_doubles_a_literal_of_the_change(repo):
    library = "exports.size = text => text.replaceAll('+', ' ');\n"
    files = NODE_PROJECT | {"lib.js": library, "in/one": "a+b"}
    change = {"lib.js": library.replace("replaceAll", "replace")}
    _, guards = judged(repo, files, change, ["results"], same_behaviour=ON_NODE | {"variations": 1})
    assert guards["results"][0] == "failed" and "++" in guards["results"][1]
