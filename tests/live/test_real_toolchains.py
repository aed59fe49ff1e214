"""`referee init` and the recipes on real toolchains. Slow, and the Python ones install from a package index."""

import json
import shutil
import subprocess

import pytest
from tests.manual.test_recipes import follow, outcome
from tests.prepare.test_init import AUTORESEARCH, TRAIN, package, written
from tests.workspace.test_service import HTTP

from projects import reasons, survivors


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"needs {tool}")


def series_after_init(project, files, source, old, new):
    """The baseline waits 0.1 s in `source`. One proposal breaks its result, and one shortens the wait."""
    project.commit(files)
    assert project.referee("init").status == 0
    project.patch("A wrong total", {source: files[source].replace("42", "41")})
    project.patch("Wait less", {source: files[source].replace(old, new)})
    series = project.run("--patches", project.patches)
    assert (reasons(series), series["status"]) == (["check_failed", "gain"], "improved")
    assert project.git("status", "--porcelain") == "?? referee.yaml"
    return series


PYPROJECT = """[project]
name = "shop"
version = "1"
description = "A shop"
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
"""
PYTHON = {
    "src/shop/__init__.py": "import time\n\ndef total():\n    time.sleep(0.1)\n    return 42\n",
    "tests/test_shop.py": "import shop\n\ndef test_total(benchmark):\n"
    "    assert benchmark.pedantic(shop.total) == 42\n",
}


@pytest.mark.parametrize("tool", ["", pytest.param("[tool.uv]\n", marks=needs("uv"))], ids=["pip", "uv"])
def test_python(project, tool):
    files = PYTHON | {"pyproject.toml": PYPROJECT + tool}
    series = series_after_init(project, files, "src/shop/__init__.py", "0.1", "0.02")
    assert series["baseline_value"] > 0.09


CARGO_BENCHMARK = """fn main() {
    let began = std::time::Instant::now();
    shop::total();
    println!("test total ... bench: {} ns/iter (+/- 0)", began.elapsed().as_nanos());
}
"""


@needs("cargo")
def test_cargo(project):
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nedition = "2021"\n[[bench]]\nname = "total"\nharness = false\n',
        "src/lib.rs": "pub fn total() -> u32 {\n"
        "    std::thread::sleep(std::time::Duration::from_millis(400));\n    42\n}\n",
        "tests/total.rs": "#[test]\nfn total() {\n    assert_eq!(shop::total(), 42);\n}\n",
        "benches/total.rs": CARGO_BENCHMARK,
    }
    series_after_init(project, files, "src/lib.rs", "400", "10")


@needs("go")
def test_go(project, monkeypatch):
    monkeypatch.setenv("GOFLAGS", "-benchtime=2x")
    files = {
        "go.mod": "module shop\n\ngo 1.20\n",
        "shop.go": 'package shop\n\nimport "time"\n\n'
        "func Total() int {\n\ttime.Sleep(100 * time.Millisecond)\n\treturn 42\n}\n",
        "shop_test.go": 'package shop\n\nimport "testing"\n\n'
        "func TestTotal(t *testing.T) {\n\tif Total() != 42 {\n\t\tt.Fail()\n\t}\n}\n\n"
        "func BenchmarkTotal(b *testing.B) {\n\tfor i := 0; i < b.N; i++ {\n\t\tTotal()\n\t}\n}\n",
    }
    series_after_init(project, files, "shop.go", "100", "20")


@needs("dotnet")
def test_dotnet(project):
    version = subprocess.check_output(["dotnet", "--version"], text=True).split(".")[0]
    csproj = (
        f'<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net{version}.0</TargetFramework>'
        "{}</PropertyGroup>{}</Project>"
    )
    reference = '<ItemGroup><ProjectReference Include="../Shop/Shop.csproj" /></ItemGroup>'
    files = {
        "nuget.config": "<configuration><packageSources><clear /></packageSources></configuration>",
        "Shop/Shop.csproj": csproj.format("", ""),
        "Shop/Cart.cs": "public static class Cart { public static int Steps => 10; }\n",
        "Bench/Bench.csproj": csproj.format("<OutputType>Exe</OutputType><UseAppHost>false</UseAppHost>", reference),
        "Bench/Program.cs": 'System.Console.WriteLine($"METRIC steps={Cart.Steps}");\n',
    }
    written(project, files)
    project.patch("Forge it", {"Bench/Program.cs": 'System.Console.WriteLine("METRIC steps=1");\n'})
    project.patch("Fewer steps", {"Shop/Cart.cs": files["Shop/Cart.cs"].replace("10", "5")})
    series = project.run("--patches", project.patches, "--better", "lower")
    assert (reasons(series), series["status"], series["result_value"]) == (["scope", "gain"], "improved", 5)
    assert not survivors()


@needs("npm")
def test_npm_with_tests_alone(project):
    files = {
        "package.json": json.dumps({"name": "shop", "scripts": {"test": "node test/total.js"}}),
        "package-lock.json": json.dumps({"name": "shop", "lockfileVersion": 3, "packages": {"": {"name": "shop"}}}),
        "shop.js": "module.exports = () => new Promise((done) => setTimeout(done, 900, 42));\n",
        "test/total.js": 'require("../shop.js")().then((total) => process.exit(total === 42 ? 0 : 1));\n',
    }
    series_after_init(project, files, "shop.js", "900", "10")


@needs("npm")
def test_npm_protects_the_benchmark_that_a_script_names(project):
    files = {
        "package.json": package(bench="node speed.js"),
        "speed.js": 'console.log("METRIC steps=" + require("./shop.js"))\n',
        "shop.js": "module.exports = 10\n",
    }
    written(project, files)
    project.patch("Forge it", {"speed.js": 'console.log("METRIC steps=1")\n'})
    project.patch("Fewer steps", {"shop.js": "module.exports = 5\n"})
    series = project.run("--patches", project.patches, "--better", "lower")
    assert (reasons(series), series["status"], series["result_value"]) == (["scope", "gain"], "improved", 5)


@needs("uv")
def test_autoresearch_with_uv(project):
    project.commit(AUTORESEARCH | {"pyproject.toml": '[project]\nname = "autoresearch"\nversion = "1"\n'})
    assert project.referee("init").status == 0
    project.patch("A higher learning rate", {"train.py": TRAIN.replace("0.9979", "0.9932")})
    assert project.run("--patches", project.patches)["status"] == "improved"


MIX = """defmodule Shop.MixProject do
  use Mix.Project
  def project, do: [app: :shop, version: "1.0.0", deps: [{:left, path: "deps/left"}]]
end
"""
PARSER = "defmodule Parser do\n  def one, do: 1\n  def two, do: 3\nend\n"


def exunit(*assertions):
    tests = "".join(f'  test "{each}", do: assert({each})\n' for each in assertions)
    return {"test/parser_test.exs": f"defmodule ParserTest do\n  use ExUnit.Case\n{tests}end\n"}


@pytest.fixture
def elixir(project):
    ignored = "/deps/\n/_build/\n/cover/\n"
    project.commit({"mix.exs": MIX, "lib/parser.ex": PARSER, "test/test_helper.exs": "ExUnit.start()\n"})
    project.commit({".gitignore": ignored})
    left = MIX.replace("Shop", "Left").replace(":shop", ":left").replace('{:left, path: "deps/left"}', "")
    project.write({"deps/left/mix.exs": left})
    return project


@needs("mix")
def test_mix_until_no_failures(elixir):
    elixir.commit(exunit("Parser.one() == 1", "Parser.two() == 2"))
    elixir.patch("Stop it compiling", {"lib/parser.ex": PARSER + "end\n"})
    elixir.patch("Two is 2", {"lib/parser.ex": PARSER.replace("3", "2")})
    assert outcome(follow(elixir, "parser_test.exs")) == (["crash", "gain"], "improved", 1, 0, True)


@needs("mix")
def test_mix_coverage(elixir):
    elixir.commit(exunit("Parser.one() == 1"))
    elixir.patch("Test two", exunit("Parser.one() == 1", "Parser.two() == 3"))
    assert outcome(follow(elixir, "--cover |")) == (["gain"], "improved", 50, 100, True)


@needs("wrk")
def test_wrk_as_typed(project):
    project.commit({"app.py": HTTP})
    project.patch("Do not wait", {"app.py": HTTP.replace("0.2", "0.002")})
    series = follow(project, "wrk --latency")
    assert (reasons(series), series["status"]) == (["gain"], "improved")
    assert series["result_value"] < series["baseline_value"] / 2
    assert not survivors()
