"""What a proposer is told, and what it is not."""

import pytest

from projects import COST, COST_METRIC
from proposing import KEY, coordinator_of, notes, propose
from referee.core.ledger.records import Trial
from referee.core.model.behaviour import GuardResult
from referee.core.proposers import brief


@pytest.mark.slow
def test_it_stays_under_its_size_at_a_thousand_trials(repo, tmp_path):
    long = "words and more words " * 1000
    repo.commit(COST | {"bench.sh": f"seq 5000\n{COST['bench.sh']}"})
    (tmp_path / "notes.md").write_text(long)
    config = {
        "goal": long,
        "metric": COST_METRIC | {"command": f"bash bench.sh # {long}"},
        "scope": {"protect": [f"{'p' * 200}{number}" for number in range(50)]},
        "notes": str(tmp_path / "notes.md"),
        "profile": "seq 100000",
        "budget": {"trials": "unlimited"},
        "proposer": {"command": f"cat > {tmp_path}/brief"},
    }

    def trials(coordinator):
        for number in range(1, 1001):
            verdict = {"decision": "keep", "reason": "gain"} if number % 3 == 0 else {"reason": "crash"}
            texts = {"hypothesis": f"Idea {number} {long[:900]}", "detail": long[:900], "output": long[:3000]}
            if number % 10 == 1:
                verdict["guards"] = [GuardResult(name="state", status="failed", detail=long[:900], example=long[:4000])]
            yield Trial(number=number, reference=coordinator.series.base, **verdict, **texts)

    with coordinator_of(repo, **config) as earlier:
        earlier.record(*list(trials(earlier))[:50])
    with coordinator_of(repo, **config) as coordinator:
        coordinator.record(*trials(coordinator))
        propose(coordinator)
    text = (tmp_path / "brief").read_text()
    assert 0.6 * brief.MAX_CHARACTERS < len(text) < brief.MAX_CHARACTERS
    assert text.count("\n## ") == 15, "every section is there"
    assert text.count("````") == 12, "no fence is left open"
    assert all(part in text for part in ("# Trial 1001", "Trial 1000: Idea 1000", "Trial 999: ", "- Idea 50 "))


def test_nothing_of_the_held_out_workloads_is_in_it(repo, tmp_path):
    files = {
        "tuning.sh": "bash bench.sh\nls vault attic 2>&1 || true\n",
        "exam.sh": "bash marker.sh\n",
        "marker.sh": "echo ANSWERS\nbash bench.sh\n",
        "vault/questions.txt": "ANSWERS\n",
        "attic/final.csv": "ANSWERS\n",
    }
    repo.commit(COST | files)
    repo.write({"loose.bin": "ANSWERS", "common.bin": ""})
    held_out = {"midterm": "bash exam.sh vault/questions.txt", "viva": "bash bench.sh attic/final.csv loose.bin"}
    (tmp_path / "notes.md").write_text(f"Mind midterm, ./vault/questions.txt and `{held_out['viva']}`. Use a heap.")
    config = {
        "goal": "Do well on attic/final.csv and exam.sh",
        "metric": COST_METRIC | {"command": "bash tuning.sh common.bin", "held_out": held_out},
        "scope": {"hide": ["vault/"], "protect": ["attic/", "vault/questions.txt", "docs/"]},
        "carry": ["loose.bin", "common.bin"],
        "notes": str(tmp_path / "notes.md"),
        "profile": held_out["viva"],
    }
    with notes() as heard, coordinator_of(repo, proposer={"command": f"cat > {tmp_path}/brief"}, **config) as s:
        propose(s)
    text = (tmp_path / "brief").read_text()
    secrets = (
        "midterm",
        "viva",
        "exam.sh",
        "marker.sh",
        "vault",
        "questions.txt",
        "attic/",
        "final.csv",
        "loose",
        "ANSWERS",
    )
    assert [secret for secret in secrets if secret in text] == []
    assert "Protected: docs/, common.bin, tuning.sh, bench.sh," in text
    assert "Use a heap." in text
    assert any("names a held-out workload" in note for note in heard)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_notes_are_read_afresh_for_each_trial(repo, tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    repo.commit(COST)
    file = tmp_path / "notes.md"
    with coordinator_of(
        repo, notes=str(file), proposer={"command": "grep -A1 'Notes from' || echo None"}
    ) as coordinator:
        assert propose(coordinator).hypothesis == "None"
        file.write_text(f"Try café {KEY}\r\n", encoding=encoding)
        assert propose(coordinator).hypothesis == "Try café [OPENAI_API_KEY]"
        assert KEY not in coordinator.assign().brief
