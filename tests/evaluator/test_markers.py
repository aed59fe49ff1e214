"""`scope.markers`."""

import random

import pytest

from offline import judged
from projects import COST_METRIC
from referee.core.evaluator import markers
from referee.core.judging.scripted_executor import Script, ScriptedRun

LINES = ["top", "# EVOLVE-BLOCK-START", "a", "b", "# EVOLVE-BLOCK-END", "middle"]
LINES += ["// EVOLVE-BLOCK-START: the rest", "c", "/* evolve-block-end */", "bottom"]
OLD = "\n".join(LINES) + "\n"
OUTSIDE = "which is outside EVOLVE-BLOCK-START and EVOLVE-BLOCK-END"


@pytest.mark.parametrize(
    ("new", "violation"),
    [
        (OLD.replace("a\nb\n", "").replace("\nc\n", "\nc\nd\n"), None),
        (OLD.replace("\n", "\r\n"), None),
        (OLD.rstrip(), None),
        (OLD.replace("top", "Top"), f"changes line 1, {OUTSIDE}"),
        (OLD.replace("a\n", "a\na\na\n").replace("middle", "centre"), f"changes line 8, {OUTSIDE}"),
        (OLD + "more\n", f"changes line 11, {OUTSIDE}"),
        (OLD.replace("bottom\n", ""), f"changes line 10, {OUTSIDE}"),
        (OLD.replace("# EVOLVE-BLOCK-END\nmiddle\n", "middle\n# EVOLVE-BLOCK-END\n"), f"changes line 7, {OUTSIDE}"),
        (OLD.replace("# EVOLVE-BLOCK-END\n", ""), "changes the edit marker at line 5"),
        (OLD.replace("# EVOLVE-BLOCK-END", "x = 1  # EVOLVE-BLOCK-END"), "changes the edit marker at line 5"),
        (OLD.replace("b\n", "# EVOLVE-BLOCK-START\n"), "adds an edit marker at line 4"),
        ("", f"changes line 1, {OUTSIDE}"),
    ],
)
def test_a_change_outside_the_blocks_or_to_a_marker_is_named_with_its_line(new, violation):
    assert markers.violation(OLD, new) == violation


def test_whatever_is_allowed_keeps_every_fixed_line():
    rng, allowed = random.Random(1), 0
    for _ in range(3000):
        lines = list(LINES)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(lines))
            lines[at : at + rng.randint(0, 1)] = rng.choices([*LINES, "new"], k=rng.randint(0, 1))
        if markers.violation(OLD, "\n".join(lines)) is None:
            allowed += 1
            assert lines[:2] == LINES[:2] and lines[-2:] == LINES[-2:]
            end = lines.index(LINES[4])
            assert lines[end : end + 3] == LINES[4:7]
            assert markers.imbalance("\n".join(lines)) is None
    assert allowed > 300


@pytest.mark.parametrize(
    ("files", "on", "detail"),
    [
        ({"prog.py": OLD.replace("\nb\n", "\nB\n"), "free.py": "other\n"}, True, None),
        ({"prog.py": OLD.replace("top", "Top")}, False, None),
        ({"prog.py": OLD.replace("top", "Top")}, "yes", f"prog.py changes line 1, {OUTSIDE}"),
        ({"prog.py": None, "moved.py": "pass\n"}, True, "prog.py has edit markers, and may not be removed"),
        ({"free.py": "pass\n# EVOLVE-BLOCK-START\n"}, True, "free.py adds an edit marker at line 2"),
    ],
)
def test_a_trial_is_held_to_them(repo, files, on, detail):
    repo.commit({"prog.py": OLD, "free.py": "pass\n", "cost.txt": "2"})
    repo.configure(scope={"markers": on})
    script = Script(lambda call: ScriptedRun(f"METRIC cost={call.files['cost.txt']}"))
    verdict = judged(repo, script, files | {"cost.txt": "1"}).verdict
    assert verdict.reason == ("scope" if detail else "gain")
    assert detail in (None, verdict.detail)


@pytest.mark.parametrize(
    ("text", "value", "status", "message"),
    [
        ("# EVOLVE-BLOCK-START\n", True, 2, "in prog.py, line 1 has EVOLVE-BLOCK-START with no EVOLVE-BLOCK-END"),
        ("\n# EVOLVE-BLOCK-END\n", True, 2, "in prog.py, line 2 has EVOLVE-BLOCK-END with no EVOLVE-BLOCK-START"),
        ("# EVOLVE-BLOCK-START\n" * 2, True, 2, "line 2 has EVOLVE-BLOCK-START inside the block that line 1 began"),
        (OLD, "sometimes", 2, "scope.markers"),
        (OLD, ["BEGIN", "END"], 2, "scope.markers"),
        ("pass\n", True, 0, "scope.markers limits nothing"),
    ],
)
def test_a_bad_setting_gets_one_message(repo, text, value, status, message):
    repo.commit({"prog.py": text, "bench.sh": ""})
    repo.configure(scope={"markers": value}, metric=COST_METRIC, proposer={"command": "true"})
    result = repo.referee("run", "--dry-run")
    assert result.status == status
    assert message in " ".join((result.out + result.err).split())
