"""A small gain in compiled code must hold wherever the linker puts that code."""

import os
import random
import shutil
import subprocess

import pytest

from offline import judged, run_offline
from referee.core.judging.scripted_executor import Script, ScriptedExecutor, ScriptedRun
from referee.core.methods.pairing import comparison
from referee.core.report import summary
from referee.core.report.report_data import ReportData
from referee.core.workspace.code_layout import CannotVaryLayout, LayoutShims


@pytest.fixture(autouse=True)
def seeded():
    comparison.DRAWS.seed(1)


def machine(file="lib.c"):
    """The file holds the work, and the luck of the user's own build. Any other layout has luck of its own."""
    noise = random.Random(1)

    def play(call):
        work, own_luck = map(float, call.files[file].split())
        luck = random.Random(f"{call.layout} {call.files[file]}").gauss(1, 0.02) if call.layout else own_luck
        return ScriptedRun(cpu_time=0.1 * work * luck * noise.gauss(1, 0.003))

    return Script(play)


def verdict_on(repo, change, file="lib.c", purpose="trial"):
    repo.commit({file: "1 1"})
    repo.configure(metric="./bench")
    return judged(repo, machine(file), {file: change}, purpose)


@pytest.mark.parametrize("file", ["lib.c", "lib.cpp", "lib.rs", "lib.go"])
def test_a_lucky_build_is_not_kept(repo, file):
    verdict = verdict_on(repo, "1 0.94", file).verdict
    assert (verdict.decision, round(verdict.ratio, 2)) == ("discard", 0.94)
    assert verdict.layouts.ratio == pytest.approx(1, abs=0.04)
    assert "better as built, but over" in verdict.detail
    assert not verdict.near_miss


@pytest.mark.parametrize("purpose", ["tuning", "held_out"])
def test_verification_does_not_confirm_a_lucky_build(repo, purpose):
    assert verdict_on(repo, "1 0.94", purpose=purpose).status in ("rejected", "incomplete")


def test_a_true_gain_of_five_percent_is_delivered_and_the_report_says_over_how_many_layouts(repo):
    repo.commit({"lib.c": "1 1\n"})
    repo.patch("Do less", {"lib.c": "0.95 1\n"})
    repo.configure(metric="./bench")
    series = run_offline(repo, machine())
    layouts = series.to_json()["verification"]["layouts"]
    assert series.status == "improved"
    assert layouts["count"] >= 5 and layouts["ratio"] == pytest.approx(0.95, abs=0.025)
    assert f"Tuning, over {layouts['count']} other code layouts" in summary.answers(ReportData(series))[2].detail


def test_a_layout_that_fell_back_to_the_wall_clock_is_left_out(repo):
    repo.commit({"lib.c": "1"})
    repo.configure(metric="./bench")
    noise, layouts = random.Random(1), {}

    def play(call):
        work = float(call.files["lib.c"])
        is_disturbed = call.layout and layouts.setdefault(call.layout, len(layouts)) % 2
        asleep = 2 - work if is_disturbed else 0
        return ScriptedRun(cpu_time=0.1 * work * noise.gauss(1, 0.003), asleep=asleep)

    verdict = judged(repo, Script(play), {"lib.c": "0.9"}).verdict
    assert (verdict.reason, round(verdict.layouts.ratio, 2)) == ("gain", 0.9)
    assert len(layouts) == 2 * verdict.layouts.count - 1


@pytest.mark.parametrize(("file", "change"), [("lib.c", "0.7 1"), ("lib.py", "0.94 1")])
def test_a_large_gain_and_interpreted_code_need_no_other_layout(repo, file, change):
    verdict = verdict_on(repo, change, file).verdict
    assert (verdict.reason, verdict.layouts, verdict.warnings) == ("gain", None, [])


def test_where_no_other_layout_can_be_made_the_gain_comes_with_a_warning(repo, monkeypatch):
    def refuse(*_):
        raise CannotVaryLayout("the linker is odd")

    monkeypatch.setattr(ScriptedExecutor, "in_layout", refuse)
    verdict = verdict_on(repo, "1 0.94").verdict
    assert (verdict.reason, [warning.kind for warning in verdict.warnings]) == ("gain", ["layout"])
    assert "may be only code layout" in verdict.warnings[0].text and "the linker is odd" in verdict.warnings[0].text


@pytest.mark.parametrize(("seconds", "warnings"), [(1, []), (0.94, ["layout"])])
def test_a_gain_in_another_objective_stands_without_layouts(repo, seconds, warnings):
    repo.commit({"lib.c": "1 100"})
    repo.configure(metric={"command": "./bench", "name": "wall_time", "also": [{"name": "size", "better": "lower"}]})
    noise = random.Random(1)

    def play(call):
        work, size = call.files["lib.c"].split()
        return ScriptedRun(f"METRIC size={size}", cpu_time=0.1 * float(work) * noise.gauss(1, 0.003))

    verdict = judged(repo, Script(play), {"lib.c": f"{seconds} 50"}).verdict
    assert (verdict.reason, verdict.layouts) == ("gain", None)
    assert [warning.kind for warning in verdict.warnings] == warnings


PROGRAMS = {
    "cc": (
        {
            "main.c": '#include <stdio.h>\nint work(void) { return 7; }\nint main(void) { printf("%d", work()); }\n',
            "Makefile": "prog: main.o\n\t$(CC) -o $@ $<\nmain.o: main.c\n\t$(CC) -c $< && echo >> compiled\n",
        },
        "make -s",
    ),
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "prog"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/main.rs": '#[inline(never)]\nfn work() -> i32 { 7 }\nfn main() { print!("{}", work()); }\n',
        },
        "cargo build -q --offline --target-dir target && cp target/debug/prog .",
    ),
    "go": (
        {
            "go.mod": "module prog\n",
            "main.go": 'package main\nimport "os"\n//go:noinline\nfunc work() string { return "7" }\n'
            "func main() { os.Stdout.WriteString(work()) }\n",
        },
        "go build -ldflags '-X main.unused=1' -o prog",
    ),
}


@pytest.mark.parametrize("tool", ["cc", *(pytest.param(tool, marks=pytest.mark.slow) for tool in ("cargo", "go"))])
def test_the_users_own_build_moves_each_function_and_gives_the_same_answer(repo, tool):
    if not all(map(shutil.which, (tool, "nm", "make"))):
        pytest.skip(f"needs {tool}, nm and make")
    files, build = PROGRAMS[tool]
    repo.write(files)
    shims, addresses = LayoutShims(repo.root, os.environ), set()
    for layout in (1, 2, 3):
        shims.switch_to(layout)
        assert not shims.has_linked()
        command = f"{build} && ./prog && nm prog | grep -E ' (main\\.|_ZN4prog4)?work(17h.*)?$'"
        printed = subprocess.check_output(command, shell=True, cwd=repo.root, env=os.environ | shims.variables())
        assert shims.has_linked() and printed.startswith(b"7")
        addresses.add(printed.split()[0])
    assert len(addresses) == 3
    if tool == "cc":
        assert (repo.root / "compiled").read_text() == "\n", "a new layout only links again"


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["cc", shutil.which("cc")], ids=["on the PATH", "by its full path"])
def test_compare_builds_other_layouts_or_says_that_it_cannot(repo, compiler):
    if not shutil.which("cc"):
        pytest.skip("needs cc")
    source = "int main(void) {{ unsigned long x = 1; for (long i = 0; i < {}; i++) x = x * x + 1; return !x; }}\n"
    repo.commit({"main.c": source.format(100_000_000)})
    repo.configure(setup=f"{compiler} -O1 -o prog main.c", metric="./prog")
    repo.write({"main.c": source.format(88_000_000)})
    verdict = repo.referee("compare", "HEAD", "--json").json
    assert verdict["reason"] == "gain"
    assert bool(verdict["layouts"]) == (compiler == "cc")
    assert ("layout" in [warning["kind"] for warning in verdict["warnings"]]) == (compiler != "cc")
