"""Where the guards' results go: the next brief, the reports, the terminal and the API; and whom they blame."""

import pytest

import ledgers
import offline
from projects import COST
from referee import api
from referee.core import guards, report
from referee.core.guards.guard import failed, passed
from referee.core.judging.scripted_executor import Script, ScriptedRun
from referee.core.model.behaviour import GuardResult
from referee.core.model.warnings import VerdictWarning, WarningKind
from referee.core.proposers import brief
from referee.core.report import excerpts
from referee.core.system.git import Repository

project = offline.project

SLOW_START = "importing takes 90 ms against 10 ms"
EXAMPLE = "first = parse('<b>')\n" + "step()\n" * 300 + "assert first == parse('<b>')"
FAILURE = GuardResult(name="state", status="failed", detail="a result is shared between calls", example=EXAMPLE)
RESULTS = [
    GuardResult(name="results", status="passed", detail="the same on 12 inputs"),
    GuardResult(name="threads", status="skipped", detail="it is turned off"),
    GuardResult(name="startup", status="warned", detail=SLOW_START),
]


class FileGuard:
    """Fails a commit that has a file named `fault`, in these stages. Like a guard that samples, only on one seed."""

    name, default, question = "state", "reject", "Is there no fault?"

    def __init__(self, *stages):
        self.stages = stages
        self.seed = None

    def skip_reason(self, context):
        return None

    def check(self, context):
        has_fault = "fault" in context.repository.files(context.candidate.commit)
        if has_fault and context.stage in self.stages and self.seed in (None, context.seed):
            self.seed = context.seed
            return failed(FAILURE.detail, EXAMPLE)
        return passed("no fault")


@pytest.fixture
def warned_series(repo):
    written = ledgers.Written(repo, same_behaviour={"record": "true"}, guards={"threads": "off"})
    written.trial("side_effect", detail=f"state: {FAILURE.detail}", output=EXAMPLE, guards=[FAILURE])
    written.gain()
    warning = VerdictWarning(kind=WarningKind.GUARD, detail=f"The startup guard warns: {SLOW_START}")
    return written.confirm(guards=RESULTS, warnings=[warning])


def test_the_brief_says_what_is_guarded_and_has_the_whole_example(repo, warned_series):
    text = brief.write(warned_series, Repository.open(repo.root), "", [], 3)
    assert f"- {guards.state.GUARD.question}\n" in text
    assert f"- {guards.startup.GUARD.question} (only a warning)\n" in text
    assert guards.threads.GUARD.question not in text
    assert f"## The state guard failed trial 1\n{FAILURE.detail}\n" in text
    assert text.count(EXAMPLE) == 1


def test_a_warning_leads_the_answer_and_every_guard_has_its_line(repo, warned_series):
    report.write(warned_series)
    markdown = (warned_series.directory / "report.md").read_text()
    pull_request = excerpts.pull_request(warned_series)
    for text in (markdown, pull_request):
        assert f"**Yes, with care.** The startup guard warns: {SLOW_START}." in text
    for result in RESULTS:
        assert f"| {result.name} | {result.status} | {result.detail} |" in markdown
        assert f"- {result.name}: {result.status}: {result.detail}" in pull_request
    assert "Guards: startup warned; results passed." in markdown
    page = (warned_series.directory / "report.html").read_text()
    assert page.count("assert first == parse(&#39;&lt;b&gt;&#39;)") == 1

    shown = repo.referee("show").out
    assert "merge?     Yes, with care.\n" in shown and "startup: warned\n" in shown
    assert shown.count(SLOW_START) == 1
    assert repo.referee("show", "--trial", 1).out.count(FAILURE.detail) == 1


def test_the_api_has_the_guards(repo, warned_series):
    series = api.load(cwd=repo.root)
    assert series.trials.guards[0] == [FAILURE.model_dump()]
    assert [result["status"] for result in series.verification["guards"]] == ["passed", "skipped", "warned"]


@pytest.mark.parametrize(
    ("action", "heading"), [("reject", "REJECT (side_effect): "), ("warn", "ACCEPT (gain) with care: ")]
)
def test_compare_gives_a_finding_once_with_its_example(repo, monkeypatch, action, heading):
    monkeypatch.setattr(guards, "ALL", (FileGuard("keep"),))
    base = repo.commit(COST)
    repo.configure(guards={"state": action})
    candidate = repo.commit({"cost.txt": "50\n", "fault": "x"})
    shown = repo.referee("compare", base, candidate).out
    assert heading in shown
    assert (shown.count(FAILURE.detail), shown.count("first = parse"), shown.count("assert first")) == (1, 1, 1)


@pytest.mark.parametrize("culprit", [1, 2, 3])
def test_a_guard_that_fails_only_in_verification_drops_the_keep_at_fault(project, monkeypatch, culprit):
    monkeypatch.setattr(guards, "ALL", (FileGuard("verification"),))
    project.commit(COST)
    for number in (1, 2, 3):
        project.patch(f"Gain {number}", {f"gain{number}": "x\n"} | ({"fault": "x\n"} if number == culprit else {}))
    project.configure(guards={"state": "reject"})
    script = Script(lambda call: ScriptedRun(f"METRIC cost={100 - 20 * sum('gain' in path for path in call.files)}"))
    series = offline.run_offline(project, script)
    assert [keep.number for keep in series.result_keeps] == [number for number in (1, 2, 3) if number != culprit]
    assert {number: drop.reason for number, drop in series.lineage.drops.items()} == {culprit: "side_effect"}
    assert "In verification 1.1, state failed" in (series.directory / "report.md").read_text()
