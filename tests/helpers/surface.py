"""What a release promises to scripts, as lists of facts. A later release may add facts, and must lose none.

It looks only through the command, `referee.api` and the deployments' entry points, so any release can run it.
"""

import dataclasses
import inspect
import json
import os
import pkgutil
import shlex
from importlib.resources import files
from pathlib import Path

import yaml

from projects import COST
from referee import api
from referee.cli.main import app

EVERY_KEY = """
goal: Faster
repo: .
ref: main
setup: "true"
carry: data.txt
scope: {edit: cost.txt, protect: [bench.sh], hide: unseen/}
metric:
  command: {small: bash bench.sh}
  held_out: bash bench.sh
  name: cost
  better: Lower
  min_gain: 5%
  target: < 10
  file: out/*.txt
  regex: cost=(\\d+)
  warmup: 2
  confidence: 95%
  max_pairs: 40
  method: solo
  held_out_needs: no_loss
service: {start: sleep 9, ready: "true"}
same_output: cat cost.txt
checks: "true"
constraints: [peak_memory <= 64MB, cpu_time <= 1.1x]
ties: discard
budget: {trials: unlimited, stall: 2, keeps: 4, time: 45m, reserve: 5m, trial_timeout: 10m, run_timeout: 60s,
         cost: 3, tokens: 1000, memory: 1GB}
proposer: {command: "true", timeout: 2m}
profile: auto
notes: data.txt
branch: faster
commit_each: no
start_from: last_result
on_finish: "true"
"""
ROWS = "BenchmarkOld-2 1000 200 ns/op 8 B/op 1 allocs/op\nBenchmarkNew-2 1000 100 ns/op 8 B/op 1 allocs/op\n"
METRIC = "--metric 'bash bench.sh' --better lower"
CALLS = f"""
--version
no-such-command
run --no-such-flag
run no-such.yaml
run {METRIC} --proposer true --dry-run --json
show
verify
stop
clean --dry-run
clean --older-than soon
compare main~ main {METRIC} --json
compare main main~ {METRIC} --json
compare main main {METRIC} --max-regression 5%
compare main~ main {METRIC} --min-speedup 3
compare no-such-ref {METRIC}
read rows.txt --benchmark BenchmarkOld --json
read no-such.txt
gate rows.txt BenchmarkOld BenchmarkNew --json
gate rows.txt BenchmarkNew BenchmarkOld --json
gate rows.txt BenchmarkOld BenchmarkOther
"""


def leaves(value, path=""):
    """Each value of a JSON document, with the path to it."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from leaves(child, f"{path}.{key}")
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from leaves(child, f"{path}[{index}]")
    else:
        yield path, value


def _fields(document):
    kinds = {bool: " is a boolean", int: " is a number", float: " is a number", str: " is text"}
    for path, value in leaves(document):
        yield f"has {path}"
        if value is not None:
            yield path + kinds[type(value)]


def _call(project, line):
    result = project.referee(*shlex.split(line))
    yield f"{line}: exits {result.status}"
    if "--json" in line:
        yield from (f"{line.split()[0]} --json: {field}" for field in _fields(result.json) if ".config." not in field)


def _schema(schema, root, path=""):
    """The keys, types and choices that a JSON Schema accepts."""
    if "$ref" in schema:
        schema = dict(root.get("$defs") or root["definitions"])[schema["$ref"].rpartition("/")[2]]
    for arm in (*schema.get("anyOf", ()), *schema.get("allOf", ())):
        yield from _schema(arm, root, path)
    for choice in schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield f"{path} may be {choice}"
    if "properties" in schema:
        yield f"{path or '.'} requires {sorted(schema.get('required', []))}"
    for key, child in schema.get("properties", {}).items():
        yield f"has {path}.{key}"
        yield from _schema(child, root, f"{path}.{key}")


def commands(project):
    for command in (name for name in app if not name.startswith("-")):
        arguments = app[command].assemble_argument_collection()
        yield f"{command} requires {sum(argument.required for argument in arguments)} arguments"
        for argument in arguments:
            if argument.index is not None:
                yield f"{command} takes {argument.field_info.name} as argument {argument.index + 1}"
            if argument.is_flag():
                kind = "a switch"
            elif argument.token_count()[1]:
                kind = "repeatable"
            else:
                kind = "a value"
            for flag in (name for name in argument.names if name.startswith("-")):
                yield f"{command} {flag} is {kind}"
                yield from (f"{command} {flag} may be {choice}" for choice in argument.get_choices() or ())


def config(project):
    project.commit(COST | {"unseen/input.txt": ""})
    project.write({"data.txt": ""})
    for name, text in {"every key": EVERY_KEY, "by default": "metric: bash bench.sh"}.items():
        project.write({"referee.yaml": text})
        planned = project.referee("run", "--dry-run", "--json")
        assert planned.status == 0, planned.err
        for path, value in leaves(planned.json["config"]):
            yield f"{name}: {path} = {json.dumps(value)}".replace(str(project.root.resolve()), ".")
    project.referee("init", "--schema")
    schema = json.loads((project.root / "referee.schema.json").read_text())
    yield from _schema(schema, schema)


def calls(project):
    project.commit(COST | {"rows.txt": ROWS})
    project.commit({"cost.txt": "50\n"})
    for line in CALLS.strip().splitlines():
        yield from _call(project, line)


def series(project):
    """What a new series prints, stores and tells the commands that it runs."""
    project.commit(COST)
    seen = project.root.parent
    note = f"compgen -e REFEREE_ > {shlex.quote(str(seen))}/%s.variables".__mod__
    metric = {"command": "bash bench.sh", "held_out": f"{note('metric')}; bash bench.sh", "better": "lower"}
    proposer = f'{note("proposer")}; echo 50 > cost.txt; echo \'{{"cost": 1, "input_tokens": 2}}\' > "$REFEREE_USAGE"'
    project.configure(metric=metric | {"target": 10}, proposer={"command": proposer}, on_finish=note("on_finish"))
    for line in ("run --max-iter 1 --require target --json", "show --json", "show --all --json", "stop latest"):
        yield from _call(project, line)

    for role, names in {
        "metric": "SEED",
        "proposer": "BRIEF DEADLINE HYPOTHESIS TRIAL USAGE",
        "on_finish": "RESULT",
    }.items():
        given = (seen / f"{role}.variables").read_text().split()
        yield from (f"{role} is given ${name}" for name in given if name.removeprefix("REFEREE_") in names.split())
    loaded = api.load(cwd=project.root)
    for frame in ("trials", "measurements"):
        yield from (f"Series.{frame} has {column}" for column in getattr(loaded, frame).columns)
    for name in ("ledger.jsonl", "report.md", "report.html", "results.tsv", "measurements.csv", "config.json"):
        yield f"{name} {'is' if (loaded.directory / name).is_file() else 'is not'} stored"
    for name, separator in {"results.tsv": "\t", "measurements.csv": ","}.items():
        columns = (loaded.directory / name).read_text().splitlines()[0].split(separator)
        yield from (f"{name} has {column} as column {number}" for number, column in enumerate(columns, 1))
    for ref in project.git("for-each-ref", "--format=%(refname)", "refs/referee").split():
        yield f"{ref.replace(loaded.series, 'SERIES')} is kept"
    yield f"the folder is {os.path.relpath(loaded.directory.parent, Path(os.environ['REFEREE_HOME']).resolve())}/SERIES"


def python(project):
    for name in api.__all__:
        member = getattr(api, name)
        if inspect.isfunction(member):
            parameters = list(inspect.signature(member).parameters.values())
            required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
            yield f"{name} requires {required}"
            for number, parameter in enumerate(parameters, 1):
                default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
                yield f"{name} takes {parameter.name}{default}"
                if parameter.kind is not parameter.KEYWORD_ONLY:
                    yield f"{name} takes {parameter.name} as argument {number}"
        elif dataclasses.is_dataclass(member):
            attributes = {*dir(member), *(field.name for field in dataclasses.fields(member))}
            yield from (f"{name} has {attr}" for attr in attributes if attr[0] != "_" or attr == "__bool__")
        else:
            yield f"{name} {'is' if issubclass(member, Exception) else 'is not'} an exception"


def deployments(project):
    for deployment in yaml.safe_load(files("referee.deployments").joinpath("prefect.yaml").read_text())["deployments"]:
        flow = pkgutil.resolve_name(deployment["entrypoint"])
        yield f"{flow.name}/{deployment['name']} runs {deployment['entrypoint']}"
        schema = flow.parameters.model_dump_for_openapi()
        yield from (f"{flow.name}: {fact}" for fact in _schema(schema, schema))


PARTS = {part.__name__: part for part in (commands, config, calls, series, python, deployments)}
