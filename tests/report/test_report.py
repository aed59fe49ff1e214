"""What the reports say. Both forms are read back as a person would see them."""

import math
import os
import random
import re
import shutil
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from ledgers import STEPS, TIME, Written, evidence
from referee.core import report
from referee.core.evaluator.metric import ChosenMetric
from referee.core.ledger.folder import profile_file
from referee.core.ledger.records import Finished, Verification
from referee.core.methods.pairing import reporting
from referee.core.model.profile import HotFunction, Profile, StoredProfile
from referee.core.model.values import ConstraintResult, Contribution, Evidence, Usage
from referee.core.model.warnings import VerdictWarning, WarningKind
from referee.core.report import caveat_sections, markdown, wording
from referee.core.report.document import Bullets, Code, Document, Paragraph, Section, Table
from referee.core.system import git

SCORE = ChosenMetric(name="score", unit=None, better="higher")


class Parsed(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.rows, self.parts, self.in_cell = source, [], [], [], False
        self.feed(source)
        self.text = " ".join("".join(self.parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])
        elif tag == "td":
            self.rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell = self.in_cell and tag != "td"
        self.parts += " " * (tag in ("h2", "dt", "dd", "td", "p"))

    def handle_data(self, data):
        self.parts.append(data)
        if self.in_cell:
            self.rows[-1][-1] += data

    def marks(self, style):
        return [found for _, found in self.tags if found.get("class") == style and ("cx" in found or "x1" in found)]

    def row(self, *cells):
        return next(row for row in self.rows if set(cells) <= set(row))


def rendered(text):
    return Parsed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))


def both(series):
    report.write(series)
    found = [(series.directory / name).read_text() for name in ("report.md", "report.html")]
    return rendered(found[0]), Parsed(found[1])


def says(series, *phrases, never=()):
    forms = both(series)
    for form in forms:
        assert [phrase for phrase in phrases if phrase not in form.text] == []
        assert [phrase for phrase in never if phrase in form.text] == []
        assert not re.search(r"\b(nan|None)\b(?! arose)", form.source)
    return forms


def test_an_improved_series_gives_the_verdict_first_and_then_every_section(repo):
    written = Written(repo, same_output=True)
    written.trial("check_failed", "Skip validation", {"skip.py": "pass\n"}, output="FAILED x")
    written.gain(0.5, "Use a heap")
    series = written.confirm(0.5, pairs=45, workloads=("small", "large"))
    text, page = says(
        series,
        "50.0% better",
        "Tuning: 48.0% to 52.0% better",
        "Held-out: 43.0% to 47.0% better",
        "From pairs on 90 fresh seeds",
        "CPU time: 0.50× baseline",
        "+fast = True",
        "6.4% of seeds on tuning (45 pairs)",
        f"git merge {series.started.branch}",
        f"referee verify {series.id}",
        never=["Warning", "with care"],
    )
    assert text.text.startswith("Improved: wall_time is 50.0% better (median run 100 ms → 50 ms)")
    assert re.findall("<h2>(.*)</h2>", text.source) == [
        *("Diff", "Commits", "Run conditions", "Measurements", "Verifications", "Rejected hypotheses"),
        *("Added complexity", "What the measurement does not establish", "Open questions", "Next steps"),
    ]
    assert text.row("Skip validation")[2] == "check_failed"
    assert text.row("tuning: large")[1] == "45"
    assert "FAILED x" in page.text and "b/skip.py" in page.text
    assert len(page.marks("pair")) == 3 * 45 and len(page.marks("failed")) == 1


def _profiled(series, commit, editable_share, **own_shares):
    functions = [HotFunction(path="lib.py", name=name, own_share=share) for name, share in own_shares.items()]
    taken = Profile(tool="py-spy", editable_share=editable_share, functions=functions, lines=[])
    file = profile_file(series.directory, commit)
    file.parent.mkdir(exist_ok=True)
    file.write_text(StoredProfile(profiles=[taken]).model_dump_json())


@pytest.mark.parametrize(
    ("cpu_ratio", "after", "scale"),
    [(0.5, ["0%", "20%", "10%", "20%"], "baseline's CPU time"), (None, ["0%", "40%", "20%", "40%"], "its own run")],
)
def test_where_the_time_went_is_drawn_on_one_scale_if_there_is_one(repo, cpu_ratio, after, scale):
    written = Written(repo)
    written.gain()
    series = written.confirm(tuning=evidence(0.5, cpu_ratio=cpu_ratio))
    says(series, never=["Where the time went"])
    _profiled(series, series.base, 0.8, scan=0.6, build=0.2)
    _profiled(series, series.result, 0.6, build=0.4, **{"<b>index": 0.2})
    text, page = says(series, "Where the time went", scale)
    rows = [text.row(name) for name in ("scan", "build", "<b>index", "start-up and the harness")]
    assert [row[2].split()[-1] for row in rows] == ["60%", "20%", "0%", "20%"]
    assert [row[3].split()[-1] for row in rows] == after
    assert [bar["x2"] for bar in page.marks("bar reference")] == ["88.00%", "29.33%", "0.00%", "29.33%"]


def test_the_page_needs_no_script_and_no_network(repo):
    written = Written(repo)
    written.gain()
    _, page = both(written.confirm())
    assert not {tag for tag, _ in page.tags} & {"script", "link", "img", "iframe", "object"}
    ids = {found.get("id") for _, found in page.tags}
    assert {found["href"][1:] in ids for _, found in page.tags if "href" in found} == {True}
    assert not re.search(r"https?:|url\(|@import", page.source)


def test_no_held_out_workload_is_said_before_anything_else(repo):
    written = Written(repo, held_out=False)
    written.gain()
    for form in says(written.confirm(), "Yes, with care"):
        assert form.text.index(wording.NO_HELD_OUT) < form.text.index("+fast")


def test_warnings_and_constraints_of_the_verification_are_shown(repo):
    written = Written(repo, same_output=True)
    written.gain(warnings=[VerdictWarning(kind=WarningKind.SETUP, detail="The trial was odd.")])
    warning = VerdictWarning(kind=WarningKind.SETUP, detail="The host was odd.")
    constraint = ConstraintResult(constraint="size <= 9", name="size", workload="tuning", value=7, met=True)
    series = written.confirm(warnings=[warning], constraints=[constraint])
    text, page = says(series, "size is 7 on tuning, against size <= 9")
    assert "Yes, with care. The host was odd. Fresh runs confirmed the gain." in text.text
    assert "Warning: The host was odd." in text.text
    assert "The trial was odd." in page.text


def test_a_rejected_gain_is_not_offered(repo):
    written = Written(repo)
    written.gain()
    series = written.verify("rejected", "check_failed: it broke", output="AssertionError")
    says(series, "rejected it: check_failed: it broke", "Not delivered", "AssertionError", never=["git merge"])


def test_an_incomplete_verification_lists_its_steps(repo):
    written = Written(repo)
    written.gain()
    series = written.verify("incomplete", "the time ran out", finished=STEPS[:3], tuning=evidence(0.99))
    steps = "passed: fingerprint, scope, checks; not finished: constraints, tuning, held-out"
    says(series, "Not yet", steps, "1.0% worse to 3.0% better", "referee verify", never=["git merge"])


def test_every_verification_is_listed_and_an_interrupted_one_does_not_decide(repo):
    written = Written(repo)
    written.gain()
    written.verify("rejected", "first try", tuning=evidence(1.0), pairs=3)
    series = written.confirm(reason="second try", pairs=7)
    series.ledger.append(Verification(status="incomplete", reason="it was interrupted", interrupted=True), Finished())
    series.refresh()
    text, _ = says(series, "verified 2 times: rejected, confirmed", "first try", "with care", "(7 pairs)")
    assert text.row("second try")[0] == "2 (decides)"


def test_ties_alone_point_to_their_commits(repo):
    written = Written(repo)
    tie = written.trial("simpler", "Drop a branch", {"a.py": "x\n"}, **evidence(1.0))
    series = written.verify("skipped", "no gain was kept")
    text, _ = says(series, "Nothing to merge", f"git log -p {series.base[:10]}..{tie.commit[:10]}", never=["git merge"])
    assert text.row(tie.commit[:10])[-1] == "a tie, kept for being simpler"


def test_shares_of_the_gain_name_their_source_and_leave_out_what_was_dropped(repo):
    written = Written(repo)
    for ratio, hypothesis in ((0.5, "Halve"), (0.9, "Quarter"), (0.8, "Cache")):
        written.gain(ratio, hypothesis)
    parts = [
        Contribution(number=1, note="later commits do not apply without it"),
        Contribution(number=2, held_out=Evidence(**evidence(0.25))),
        Contribution(number=3, dropped=True, note="on held-out it is no gain", held_out=Evidence(**evidence(1.0))),
    ]
    series = written.confirm(0.125, contributions=parts, commit=written.series.trials[1].commit)
    text, page = says(series, "Is trial 1 needed?", "+2 −0 lines")
    for form in (text, page):
        assert form.row("Halve")[3:6] == ["+1 −0", "50.0% better (in its trial)", "33%"]
        assert form.row("Quarter")[4:6] == ["75.0% better (against leaving it out, on held-out)", "67%"]
        assert form.row("Cache")[5:] == ["–", "dropped: on held-out it is no gain"]
    assert "change3.py" not in text.text and len(page.marks("dropped")) == 1


def test_single_keeps_are_provisional_and_their_assumptions_stated(repo):
    written = Written(repo, SCORE, method="single")
    written.gain(1.5, method="single")
    says(written.series, "provisional, on a single run", reporting.SINGLE_RUN_ASSUMPTIONS)
    says(written.confirm(tuning=evidence(1.5, method="single")), "50.0% better", "Assumes normal noise")


def test_a_metric_that_crosses_zero_is_told_in_differences(repo):
    written = Written(repo, SCORE, value=-2.0, method="exact")
    steps = [
        {"before": a, "after": b, "ratio": None, "difference": b - a, "interval": (b - a, b - a), "method": "exact"}
        for a, b in ((-2, 1), (1, 2), (-2, 2))
    ]
    written.gain(hypothesis="Large", **steps[0])
    written.gain(hypothesis="Small", **steps[1])
    text, page = says(written.confirm(tuning=steps[2], held_out=steps[2]), "score -2 → 2", "4 better", "Exact")
    assert [text.row(name)[5] for name in ("Large", "Small")] == ["75%", "25%"]
    first, second = (float(mark["cy"]) for mark in page.marks("keep")[:2])
    assert float(page.marks("reference")[0]["cy"]) > first > second


def test_the_progress_chart_follows_ratios_and_not_the_hosts_drift(repo):
    written = Written(repo)
    written.gain(**evidence(0.8, before=0.3))
    written.trial("small_gain", **evidence(1.0, before=0.01))
    written.trial("worse", **evidence(500.0, interval=(400.0, math.inf)))
    _, page = says(written.series, "Running: 3 trials so far, 1 kept")
    (base,), (keep,), (discard,) = (page.marks(style) for style in ("reference", "keep", "discard"))
    assert float(keep["cy"]) == float(discard["cy"]) > float(base["cy"]) + 100
    assert len(page.marks("beyond")) == 1


def test_a_cost_in_memory_leads_and_an_unmet_target_is_said(repo):
    written = Written(repo, TIME.model_copy(update={"target": ("<", 0.01)}))
    written.gain()
    series = written.confirm(tuning=evidence(0.5, memory_ratio=3.0), target_met=False)
    says(series, "3.00× peak memory", "Is 3.00 times the peak memory acceptable?", "wall_time < 10 ms is not met")


@pytest.mark.parametrize(
    ("usages", "told"),
    [
        ([None, Usage()], "cost unknown; tokens unknown"),
        ([], "cost unknown; tokens unknown"),
        ([Usage(cost=0.5), None], "at least $0.50 (unknown for 1 trial); tokens unknown"),
        ([Usage(cost=0.0004, input_tokens=1, output_tokens=2)], "$0.0004; 3 tokens"),
    ],
)
def test_unknown_usage_is_never_zero(repo, usages, told):
    written = Written(repo)
    for usage in usages:
        written.trial("no_change", usage=usage)
    says(written.series, told)


def test_a_series_without_a_baseline_has_a_report(repo):
    says(Written(repo, metric=None, checks=[]).series, "has not been measured yet", "There are no checks")


def test_a_slow_seed_at_the_stated_rarity_is_missed_one_time_in_twenty():
    draw, rarity = random.Random(1), caveat_sections.rarest_detectable(20)
    missed = sum(all(draw.random() > rarity for _ in range(20)) for _ in range(10_000))
    assert 430 < missed < 570


def test_a_commit_or_the_repository_may_be_gone(repo):
    written = Written(repo)
    written.trial("crash", commit="1" * 40)
    written.gain()
    series = written.confirm()
    assert "commit is gone" in says(series, "+fast = True")[1].text
    shutil.rmtree(repo.root)
    says(series, "50.0% better", "commit is gone", never=["+fast = True"])


@pytest.mark.parametrize(("line", "times"), [("line\n", 20_000), ("x", 1_100_000)])
def test_a_huge_diff_is_whole_in_the_page_and_bounded_in_markdown(repo, line, times):
    written = Written(repo)
    written.gain(files={"data": f"{line * times}the end\n", "small.py": "fast = True\n", "image": "\0"})
    text, page = says(written.confirm(), "+fast = True", "Binary files")
    assert "too large to show in full here. See git diff" in text.text and len(text.source) < 250_000
    assert page.text.index("the end") < page.text.rindex("Added complexity")


@pytest.mark.parametrize(("lines", "is_folded"), [(20, False), (160, True)])
def test_a_long_diff_is_folded_by_file(repo, lines, is_folded):
    written = Written(repo)
    body = "".join(f"line_{number} = '{'long ' * 30}'\n" for number in range(lines))
    written.gain(files={"a.py": body, "b c.py": body})
    for form in says(written.confirm(), f"+line_{lines - 1} ", never=["too large"]):
        titles = re.findall(r"<summary>(?:<span>)?([^<]*\.py)", form.source)
        assert titles[:2] == (["a.py", "b c.py"] if is_folded else [])


@pytest.mark.parametrize(
    ("after", "headline"),
    [(5.74, "is 4.2% better"), (6.48, "is 4.2% better (median run 6.77 s → 6.48 s)")],
)
def test_the_headline_gives_two_times_only_if_they_agree_with_its_percentage(repo, after, headline):
    written = Written(repo)
    written.gain()
    series = written.confirm(tuning=evidence(0.958, before=6.77, after=after))
    assert wording.headline(series) == f"Improved: wall_time {headline}"
    assert ("a rougher guide" in says(series, f"6.77 s → {after} s")[0].text) == (after == 5.74)


def test_a_thousand_trials_take_a_few_git_calls_and_a_bounded_report(repo, monkeypatch):
    written = Written(repo)
    commits = [written.trial("worse", files={"a.py": f"{number}\n" * 1000}).commit for number in range(5)]
    like = written.series.trials[0]
    changes = ({"number": n, "commit": commits[n % 5], "hypothesis": "Try it. " * 37} for n in range(6, 1000))
    written.append(*(like.model_copy(update=each | evidence(1.1)) for each in changes))
    written.gain()
    series, calls, real = written.confirm(), [], git.git
    monkeypatch.setattr(git, "git", lambda *args, **options: calls.append(args) or real(*args, **options))
    report.write(series)
    assert 0 < len(calls) <= 5
    text = (series.directory / "report.md").read_text()
    assert "999 trials discarded: 999 worse. The latest 100 follow" in text and len(text) < 60_000
    assert (series.directory / "report.html").stat().st_size < 2_500_000
    assert len((series.directory / "results.tsv").read_text().splitlines()) == 1002


def test_a_failed_write_leaves_the_old_files_whole(repo, monkeypatch):
    written = Written(repo)
    report.write(written.series)
    written.gain()
    files = [each for each in written.series.directory.iterdir() if each.is_file()]
    before = {each: each.read_bytes() for each in files}

    def disk_full(path, text, **options):
        path.write_bytes(text[:10].encode())
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr("pathlib.Path.write_text", disk_full)
    with pytest.raises(OSError, match="space"):
        report.write(written.series)
    assert {each: each.read_bytes() for each in written.series.directory.iterdir() if each.is_file()} == before


def test_text_stays_text(repo):
    shown = '=cmd() <script>alert(1)</script> [a](http://x.test) ![b](y.png) **c** `d` | e </details> &lt; "f" ```'
    text = shown.replace(" | ", "\t|\x1b[31m ")
    written = Written(repo, goal=text, checks=["echo '`a` | <u>b'"])
    lines = f"```\n````\n</pre></code>{text}\n"
    written.trial("crash", text, {"<u>|`.md": lines}, detail=text, output=lines)
    written.gain(hypothesis=text, files={"<u>|`.md": lines})
    series = written.verify("rejected", text, output=lines, tuning=evidence(1.0), workloads=(text,))
    for form in says(series, shown, "echo '`a` | <u>b'", "\\x1b[31m"):
        assert "\x1b" not in form.source
        assert not {tag for tag, _ in form.tags} & {"script", "img", "u", "em"}
        assert all(found["href"].startswith(("#trial-", "#section-")) for _, found in form.tags if "href" in found)
        assert [" ".join(cell.split()) for cell in form.row("crash")] == ["1", shown, "crash", shown]
        assert form.row("<u>|`.md") == ["<u>|`.md", "+3 −0"]
    rows = [line.split("\t") for line in (series.directory / "results.tsv").read_text().splitlines()]
    assert {len(row) for row in rows} == {13} and rows[2][10] == f"'{shown}"


def test_any_text_comes_back_from_markdown_as_it_went_in():
    draw = random.Random(7)
    pieces = [*"\\`*_[]()<>&#|~$!-+=.:@ 1aé", "<b>", "&amp;", "&#60;", "http://", "www.", "```", "---", "1. ", "<!--"]
    for _ in range(600):
        text = " ".join("".join(draw.choices(pieces, k=draw.randint(1, 8))).split()) or "a"
        blocks = [Paragraph(text), Bullets([text]), Table(["a", "b"], [[text, Code(text)]])]
        found = rendered(markdown.render(Document("id", text, "", [], [], [], [Section("S", blocks)])))
        assert found.text == f"{text} Series id. S {text} {text} a b {text} {text}"
        assert {tag for tag, _ in found.tags} <= {
            *["h1", "h2", "p", "ul", "li", "code", "table", "thead", "tbody", "tr", "th", "td"]
        }
        assert not re.search(r"://|www\.|@", re.sub("<code>.*?</code>", "", found.source))
