"""The config as people write it, its messages, its stored form, its JSON Schema and its reference."""

import inspect
import json
import random
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from referee.cli import init, run
from referee.configs import json_schema, loader
from referee.configs.errors import SetupError
from referee.configs.schema import Config
from referee.core.prepare.starters import SHIPPED

DOCS = Path(__file__).resolve().parents[2] / "docs"
REFERENCE = (DOCS / "config.md").read_text()
EXAMPLES = re.findall(r"```yaml\n(.*?)```", REFERENCE + (DOCS / "recipes.md").read_text(), re.S)
SCHEMA = json.loads((SHIPPED / "referee.schema.json").read_text())
FILE = Path("/project/referee.yaml")
CLEAN = """goal: Café
metric:
  command: make bench
  target: "< 10µs"
checks: [make test]
budget:
  time: 45m
"""
SHORT_FORMS = [
    "metric: make bench",
    "metric: {command: {small: a, large: b}, held_out: c, target: 90, min_gain: 2, confidence: 0.95}",
    "metric: a\nscope: src/\nservice: ./serve\nchecks: make test\ncarry: data/\nconstraints: cpu_time <= 1x",
    "metric: a\nscope: [src/, lib/]\nsame_output: cat out\nsandbox: {network: true}",
    "metric: a\nscope:\nchecks:\nbudget: {trials: unlimited, stall: 2, cost: $5, tokens: 200k, time: unlimited}",
    "metric: a\nproposer: {agent: claude, args: --verbose}\nsandbox: true\nsame_output: true",
]


def load(text, **flags):
    return loader.load(FILE, flags, text if isinstance(text, bytes) else text.encode()).config


def refusal(text, **flags):
    with pytest.raises(SetupError) as caught:
        load(text, **flags)
    return str(caught.value)


def assert_round_trip(config):
    for options in ({}, {"exclude_none": True}):
        again = Config.model_validate_json(config.model_dump_json(**options))
        assert again.model_dump_json() == config.model_dump_json()
        assert [getattr(again, key) for key in Config.model_fields] == [getattr(config, k) for k in Config.model_fields]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        "---\n" + CLEAN.replace("\n", "  # note\n\n") + "...\n",
        "---\n" + CLEAN + "---\n",
        CLEAN.replace("metric", "Metric").replace("time", "TIME"),
        CLEAN.replace("[make test]", "make test").replace("45m", "45 min"),
        CLEAN.replace('"< 10µs"', "< 10µs"),
        CLEAN.replace('"< 10µs"', "“< 10µs”"),
        CLEAN.replace("\n  ", "\n\u00a0\u00a0"),
        CLEAN.replace("\n", "\t\n"),
        CLEAN.replace("  ", "\t"),
        f"```yaml\n{CLEAN}```\n",
        CLEAN + "ties: Ｓimpler.\n",
        CLEAN + "scope:\nsetup:\n",
        json.dumps(yaml.safe_load(CLEAN)),
    ],
    ids=range(16),
)
def test_files_as_people_save_them(saved):
    assert load(saved).model_dump() == load(CLEAN).model_dump()


def test_values_mean_what_was_typed():
    config = load("metric: {command: {No: 'true', 1.10: yes}}\nref: 1e5\nbranch: 010\nchecks: [true]\nfetch: Yes")
    assert (config.ref, config.branch, config.checks, config.fetch) == ("1e5", "010", ["true"], True)
    assert config.metric.workloads() == {"No": "true", "1.10": "yes"}


@pytest.mark.parametrize("target", [">= 90%", "> 90", ">=90"])
def test_a_target_that_starts_with_a_greater_than_sign_needs_no_quotes(target):
    assert load(f"metric:\n  command: a\n  target: {target}  # note\n").metric.target.text == target


def test_flags_override_key_by_key_and_host_paths_follow_the_file():
    text = "metric: a\nnotes: ../notes.md\nbudget: {time: 1h}\nproposer: {agent: codex, args: [-x], timeout: 1m}"
    config = load(text, **{"metric.target": "5", "budget.trials": "3", "proposer.command": "mine", "goal": None})
    assert (config.metric.command, config.metric.target.value, config.notes) == ("a", 5, "/notes.md")
    assert (config.budget.time, config.budget.trials) == (3600, 3)
    assert (config.proposer.kind, config.proposer.args, config.proposer.timeout) == ("command", [], 60)
    assert refusal(text, **{"budget.time": "45"}).startswith("budget.time: 45 has no unit")


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("budget:\n  time: 45", "line 3: budget.time: 45 has no unit; write 45s or 45m or 45h"),
        ("goal: a\nMetric: b", "line 3: metric: duplicate key, also on line 1"),
        ("budget:\n  trials: 1\n  trials: 2", "line 4: budget.trials: duplicate key, also on line 3"),
        ("budget:\n  trails: 1", "line 3: budget.trails: unknown key. Did you mean trials?"),
        ("target: 90", "line 2: target: unknown key. Did you mean metric.target?"),
        ("budget: 45m", "line 2: budget: expected keys under it, such as trials"),
        ("budget:\n  trials: 2.5", "line 3: budget.trials: 2.5 must be a whole number"),
        ("budget:\n  time: [1h]", "line 3: budget.time: expected one value"),
        ("budget:\n  trials: 1\n\ttime: 1h", "Indent with spaces, not tabs"),
        ("checks: [a, b\ngoal: c", "line 2: not valid YAML"),
        ("checks:\n  - a\n  - echo a: b", "line 4: checks: should be a valid string, not \"{'echo a': 'b'}\". Quote"),
        ("checks:\n  - ! grep TODO a.py", "line 3: checks: a value that starts with ! needs quotes"),
        ("checks:\n  - ''", "line 3: checks: the command is empty"),
        ("scope: [*.py]", "quote a value that starts with"),
        ("scope: src\\lib", "separate folders with /"),
        ("carry: ../data", "line 2: carry: '../data' is not a file or folder inside the repository"),
        ("constraints:\n  - a < 1\n  - 64MB", "line 4: constraints: '64MB' needs a name"),
        ("ties: maybe", "line 2: ties: should be 'simpler', 'discard' or 'keep', not 'maybe'"),
        ("proposer: {agent: claude, command: b}", "line 2: proposer: give one proposer, not command and agent"),
        ("sandbox: {netwrk: true}", "line 2: sandbox.netwrk: unknown key. Did you mean network?"),
        ("service: {ready: a}", "line 2: service.start: this key is required"),
        ("---\nmetric: b", "line 3: a second YAML document"),
        ('goal: "\\ud800"', "line 2: goal: it is not valid Unicode"),
        ('ref: "a\\0b"', "line 2: ref: it holds a NUL"),
        ("notes: ~nobody-at-all/notes.md", "notes: there is no home folder"),
    ],
)
def test_messages_give_the_line_the_key_and_the_fix(rest, message):
    found = refusal(f"metric: a\n{rest}\n")
    assert found.startswith(str(FILE))
    assert message in found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "add `metric: COMMAND`"),
        ("- a", "should hold `key: value` lines"),
        (b"\x89PNG\r\n\x1a\n\x00\x01", "not a YAML text file"),
        ("#" * (loader.MAX_BYTES + 1), "over 256 kB"),
        ("metric: " + "x" * 100_001, "at most 100 kB"),
        ("metric: a\ngoal: " + "[" * 100_000, "nested too deeply"),
        ("metric: &a [*a]", "nested too deeply"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
            "over 10,000 values",
        ),
        (f"metric: &a {'x' * 90_000}\nchecks: [{'*a, ' * 9000}]", "over 256 kB"),
    ],
    ids=["empty", "list", "binary", "large", "command", "deep", "cycle", "alias bomb", "wide alias bomb"],
)
def test_what_is_no_config_or_past_a_limit(text, message):
    assert message in refusal(text)


def test_an_endless_file_is_not_read_to_its_end():
    with pytest.raises(SetupError, match="over 256 kB"):
        loader.load(Path("/dev/zero"))


def test_a_flag_that_is_not_unicode_is_refused_before_it_reaches_the_ledger():
    assert "goal: it is not valid Unicode" in refusal("metric: a", goal="caf\udce9")


def test_a_damaged_config_loads_and_can_be_stored_or_gets_a_message():
    rng, loaded = random.Random(5), 0
    pieces = [*":-[]{}#&*!|>'\"\n\t ,?~", "", "1", "null", ": ", "\n  ", "<<: "]
    for _ in range(700):
        text = rng.choice([CLEAN, *SHORT_FORMS])
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 1, 5]) :]
        try:
            config = load(text)
        except SetupError as error:
            assert str(FILE) in str(error)
        else:
            assert_round_trip(config)
            loaded += 1
    assert loaded > 50


def test_any_amount_survives_the_ledger_exactly():
    rng = random.Random(6)
    for _ in range(300):
        a, b, whole = 10 ** rng.uniform(-6, 18), rng.uniform(0.1, 60), rng.randint(1, 10 ** rng.randint(1, 18))
        budget = {"time": f"{b}h{b}m", "reserve": f"{a}ms", "memory": f"{a} MiB", "cost": a, "tokens": whole}
        metric = {"command": "a", "confidence": f"{rng.uniform(50, 99.99)}%", "target": f"≤ {a}", "min_gain": f"{b}%"}
        assert_round_trip(Config.model_validate({"metric": metric, "budget": budget}))


@pytest.mark.parametrize("text", [*SHORT_FORMS, *EXAMPLES], ids=lambda text: text[:30])
def test_every_form_and_example_loads_is_stored_exactly_and_fits_the_json_schema(text):
    assert_round_trip(load(text))
    jsonschema.Draft7Validator(SCHEMA).validate(yaml.safe_load(text))


@pytest.mark.parametrize("rest", ["budgte: {}", "budget: {time: 45}", "ties: maybe", "scope: {edits: a}"])
def test_the_json_schema_shows_mistakes(rest):
    assert not jsonschema.Draft7Validator(SCHEMA).is_valid(yaml.safe_load(f"metric: a\n{rest}"))


def test_the_json_schema_is_current():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    assert json_schema.generate() == SCHEMA, json_schema.__doc__


def test_the_reference_has_a_row_for_every_key_and_its_default():
    rows = dict(re.findall(r"^\| `([a-z_.]+)` \|([^|]*)\|", REFERENCE.partition("## Values")[0], re.M))
    sections = {
        f"{re.sub(r'(?<=.)[A-Z]', lambda start: '_' + start[0], name.removesuffix('Config')).lower()}.": section
        for name, section in SCHEMA["$defs"].items()
    }
    sections["metric.also."] = sections.pop("further_objective.")
    keys = {
        prefix + name: field
        for prefix, section in (sections | {"": SCHEMA}).items()
        for name, field in section["properties"].items()
    }
    assert rows.keys() - {prefix[:-1] for prefix in sections} == keys.keys() - {prefix[:-1] for prefix in sections}
    for key, field in keys.items():
        if field.get("default") not in (None, "", []):
            assert f"`{str(field['default']).lower()}`" in rows[key].lower(), key


def test_the_reference_has_every_flag():
    flags = {*inspect.signature(run.run).parameters, *inspect.signature(init.init).parameters} - {"config"}
    assert [flag for flag in flags if not re.search(rf"`--{flag.replace('_', '-')}[ `]", REFERENCE)] == []
