"""What a person sees: a live status line on a terminal, plain lines anywhere else."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.padding import Padding
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from referee.cli import plan_rows
from referee.configs.units import decode, format_duration
from referee.core import methods
from referee.core.evaluator.metric import ChosenMetric
from referee.core.ledger.folder import is_live
from referee.core.ledger.records import Baseline, Combined, Record, Stopped, Trial, Verification
from referee.core.ledger.series import Series
from referee.core.model.text import one_line, plain
from referee.core.model.values import Verdict
from referee.core.report import guarding, wording
from referee.core.search.budget import Budget
from referee.core.system import progress

if TYPE_CHECKING:
    from referee.core.operations.compare import Compared
    from referee.core.operations.start import Plan

LABEL = 11
QUIET = 15.0
"""Seconds between lines of progress, where there is no terminal to show it on."""
_STYLES = {
    "improved": "bold green",
    "confirmed": "green",
    "rejected": "red",
    "incomplete": "yellow",
    "unverified": "bold yellow",
}


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2), flush=True)


class Terminal(progress.Listener):
    def __init__(self, *, json: bool = False, verbose: bool = False) -> None:
        self.json, self.verbose = json, verbose
        self.console = Console(
            file=sys.stderr if json else sys.stdout, soft_wrap=True, highlight=False, markup=False, emoji=False
        )
        self._series: Series | None = None
        self._recorded_at = time.monotonic()
        self._step = self.had = ""
        self._said_at = time.monotonic()
        self._spinner = Spinner("dots")

    def say(self, text: str, style: str = "") -> None:
        self.console.print(Text(plain(text), style))

    def _row(self, label: str, text: str, style: str = "dim") -> None:
        """On a terminal, long text wraps under itself. In a log it stays one line, for grep."""
        if self.console.is_terminal:
            grid = Table.grid()
            grid.add_column(width=LABEL, style=style)
            grid.add_column(overflow="fold")
            grid.add_row(Text(label), Text(plain(text)))
            self.console.print(Padding(grid, 0, expand=False), soft_wrap=False)
        else:
            self.say(f"{label:<{LABEL}}" + text.replace("\n", "\n" + " " * LABEL))

    def _rows(self, rows: plan_rows.Rows) -> None:
        for label, text in rows:
            self._row(label, text)

    @contextmanager
    def watching(self) -> Iterator[None]:
        with progress.listening(self):
            if not self.console.is_terminal:
                yield
                return
            from rich.live import Live

            # Seldom redrawn, because it shares the cores with what is being measured.
            with Live(console=self.console, get_renderable=self._status, transient=True, refresh_per_second=2):
                yield

    def _status(self) -> Spinner:
        series, parts = self._series, [self._step, *filter(None, [self.had])]
        if series and series.baseline:
            parts.insert(0, "verification" if series.stopped else f"trial {len(series.trials) + 1}")
            if not series.stopped:
                parts.append(f"left: {Budget(series, series.elapsed + time.monotonic() - self._recorded_at).left()}")
        self._spinner.update(text=Text(one_line(" · ".join(parts), self.console.width - 3), "dim"))
        return self._spinner

    def step(self, text: str) -> None:
        self._step = one_line(text, 50)
        if not self.console.is_terminal and time.monotonic() - self._said_at > QUIET:
            self._said_at = time.monotonic()
            self._aside("", "; ".join(filter(None, [self._step, self.had])))

    def _aside(self, label: str, text: str) -> None:
        """Stays out of the result that a script reads."""
        if self.console.is_terminal:
            self._row(label, text)
        else:
            with suppress(OSError):  # whoever reads the result may not be reading this
                print(f"{label:<{LABEL}}{text}", file=sys.stderr, flush=True)

    def cost_estimate(self, text: str) -> None:
        self._aside("cost", text)

    def so_far(self, text: str) -> None:
        self.had = f"so far {one_line(text, 200)}"

    def note(self, text: str) -> None:
        self._row("note", text, "yellow")

    def output(self, command: str, data: bytes) -> None:
        if self.verbose:
            self.say(f"$ {command}\n{decode(data)}".rstrip(), "dim")

    def recorded(self, series: Series, record: Record) -> None:
        self._series, self.had = series, ""
        self._recorded_at = self._said_at = time.monotonic()
        if isinstance(record, Baseline):  # only for a series that is under way, which spares `show` numpy
            self._row("cost", wording.verdict_cost(record, series.config.metric))
        self._record(series, record)
        if isinstance(record, Trial) and not self.console.is_terminal:
            self._row("", f"left: {Budget(series, record.elapsed).left()}")

    def _record(self, series: Series, record: Record) -> None:
        if not series.baseline:
            return
        metric = series.baseline.metric
        if isinstance(record, Baseline):
            self._rows(plan_rows.measured(series.config, record))
            for warning in record.warnings:
                self.note(warning)
            self.say("")
        elif isinstance(record, Trial):
            kept = record.decision == "keep"
            title = f"{'KEEP' if kept else 'discard'} ({record.reason}): {one_line(wording.trial_title(record), 120)}"
            self._row(f"trial {record.number}", title, "bold green" if kept else "bold")
            self._verdict(record, metric)
            if excerpt := [one_line(line, 160) for line in record.output.splitlines() if line.strip()][-3:]:
                self._row("", "\n".join(f"| {line}" for line in excerpt))
        elif isinstance(record, Combined):
            self._record(series, record.trial)
        elif isinstance(record, Stopped):
            self._row("stopped", f"{record.reason}: {wording.STOP_REASONS[record.reason]}")
            if series.gains and not series.verification and record.reason != "interrupted":
                self._row(
                    "verify",
                    f"on fresh checkouts and seeds, for at most {format_duration(series.baseline.limits.reserve)}",
                )
        elif isinstance(record, Verification):
            self._verification(record, metric)

    def _verdict(self, verdict: Verdict, metric: ChosenMetric) -> None:
        self._row("", "; ".join(filter(None, [verdict.detail, wording.evidence(verdict, metric)])))
        self._particulars(verdict, metric, max_benchmarks=3)
        if verdict.decision != "keep" or not verdict.method or (method := methods.named(verdict.method)).noiseless:
            return
        if verdict.cpu_ratio and verdict.cpu_ratio > 1.05:
            self._row("", f"it uses {verdict.cpu_ratio:.2f} times the CPU time")
        if method.provisional:
            self._row("", "provisional until verification")

    def _particulars(self, verdict: Verdict, metric: ChosenMetric, max_benchmarks: int) -> None:
        if rows := wording.benchmark_changes(verdict, metric, max_benchmarks):
            self._row("rows", "\n".join(rows))
        if cost := wording.wall_time_warning(verdict, metric):
            self._row("cost", cost, "yellow")
        if verdict.method and verdict.method_reason:
            self._row("method", f"{methods.named(verdict.method).title} ({verdict.method_reason})")

    def _verification(self, verification: Verification, metric: ChosenMetric) -> None:
        for each in verification.contributions:
            if each.dropped and verification.status != "rejected":
                self._row("dropped", f"trial {each.number}: {each.note}", "yellow")
        self._row("verify", f"{verification.status}: {verification.reason}", _STYLES.get(verification.status, "dim"))
        for label, found in (
            ("tuning", verification.tuning),
            ("held out", verification.held_out),
            ("solo", verification.solo),
        ):
            if found:
                self._row("", f"{label}: {wording.evidence(found, metric)}")
        if verification.status == "confirmed" and (lines := guarding.found(verification.behaviour)):
            self._row("behaviour", "\n".join(lines))

    def dry_run(self, intended: "Plan") -> None:
        rows = plan_rows.described(intended.evaluator, intended.branch) + plan_rows.intended(intended.evaluator.config)
        self._rows(rows)
        for warning in intended.warnings:
            self.note(warning)
        cloned = ", except for Referee's own clone of the repository" * intended.is_of_clone
        self.say(f"\nThis was a dry run: nothing was run or written{cloned}.")
        if self.json:
            config = intended.evaluator.config.model_dump(mode="json")
            print_json(
                {
                    "baseline": intended.evaluator.baseline,
                    "branch": intended.branch,
                    "config": config,
                    "plan": dict(rows),
                }
            )

    def begin(self, series: Series) -> None:
        """The plan, and whatever the series has done so far."""
        self._series = series
        self._row("series", series.id)
        self._rows(plan_rows.described(series.started.evaluator, series.started.branch))
        for warning in series.started.warnings:
            self.note(warning)
        for record in (series.baseline, *series.trials, series.stopped, *series.verifications):
            if record:
                self._record(series, record)

    def end(self, series: Series) -> None:
        self.say(f"\n{wording.headline(series)}", _STYLES.get(series.status, "bold"))
        if series.status == "running" and not is_live(series):
            self.note("No process is running it any more.")
        if series.status == "improved" and not series.config.metric.held_out:
            self.note(wording.NO_HELD_OUT)
        for offer in wording.small_gains(series):
            self._row("also", offer)
        if series.baseline and series.baseline.metric.target and series.finished:
            met = {True: "met", False: "not met", None: "not shown to be met"}[series.target_met]
            self._row("target", f"{series.baseline.metric.show_target()}: {met}")
        if series.finished:
            self.say(f"{'report':<{LABEL}}{series.directory / 'report.md'} (`referee show --open` opens the page)")
        steps = wording.next_steps(series)
        for what, command in steps:
            self.say(f"  {what + ':':<{max(len(each) for each, _ in steps) + 1}}  {command}")
        if self.json:
            print_json(series.to_json())

    def trial(self, series: Series, found: dict[str, Any]) -> None:
        self._record(series, next(each for each in series.trials if each.number == found["number"]))
        shown = {"in full": found["hypothesis"] * (len(found["hypothesis"]) > 120)}
        shown |= {name: found[name] for name in ("dropped", "host", "ref", "output")}
        self._rows([(label, text.rstrip()) for label, text in shown.items() if text])
        self.say(f"\n{found['diff']}".rstrip())

    def replay(self, series: Series) -> None:
        self.begin(series)
        self.end(series)

    def prepared(self, result: dict[str, Any]) -> None:
        if hottest := [f"{share:4.0%}  {one_line(name)}" for name, share in result["hottest"].items()]:
            self._row("time in", "\n".join(hottest))
        for test in result["proof"]:
            self._row("proved" if test["passed"] else "FAILED", test["detail"], "green" if test["passed"] else "red")
        if self.json:
            print_json(result)

    def compared(self, compared: "Compared", max_regression: str | None) -> None:
        verdict, metric, kept = compared.verdict, compared.calibration.metric, compared.verdict.decision == "keep"
        self.say(
            f"{'ACCEPT' if kept else 'REJECT'} ({verdict.reason}): {compared.subject}, against {compared.base[:10]}",
            "bold green" if kept else "bold red",
        )
        self._row(metric.name[: LABEL - 1], verdict.detail)
        if verdict.after is not None:
            self._row("evidence", wording.evidence(verdict, metric))
        self._particulars(verdict, metric, max_benchmarks=20)
        least = metric.show_least_gain()
        self._row("needed", f"no loss shown to exceed {max_regression}" if max_regression else f"a real gain ({least})")
        if verdict.output:
            self._row("output", "\n".join(verdict.output.splitlines()[-20:]))
        if self.json:
            print_json(compared.to_json())
