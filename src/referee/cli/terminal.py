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
from referee.core.ledger.records import Baseline, Challenged, Combined, Record, Stopped, Trial, Verification
from referee.core.ledger.series import Series
from referee.core.methods.pairing import reporting
from referee.core.model.text import counted, one_line, plain
from referee.core.model.values import Verdict
from referee.core.model.warnings import WarningKind
from referee.core.report import guard_summary, merge_advice, wording
from referee.core.search.budget import Budget
from referee.core.system import progress

if TYPE_CHECKING:
    from referee.core.operations.compare import Compared
    from referee.core.operations.start import Plan

LABEL_WIDTH = 11
MAX_TITLE_LENGTH = 120
LOG_PROGRESS_INTERVAL = 15.0
"""Where there is no terminal, progress is logged once in this many seconds."""
_STATUS_STYLES = {
    "improved": "bold green",
    "confirmed": "green",
    "rejected": "red",
    "incomplete": "yellow",
    "unverified": "bold yellow",
}


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2), flush=True)


def _padded(label: str) -> str:
    """Pad a label to its column. A longer one widens the column for its own row, and is never cut."""
    return f"{label} ".ljust(LABEL_WIDTH)


def _new_warnings(judged: Verdict | Verification) -> list[str]:
    """Leave out the warnings about the set-up, which were printed when they arose."""
    return [warning.text for warning in judged.warnings if warning.kind is not WarningKind.SETUP]


class Terminal(progress.Listener):
    """Prints progress and results as labelled rows. With `json`, they go to standard error."""

    def __init__(self, *, json: bool = False, verbose: bool = False) -> None:
        self.json = json
        self.verbose = verbose
        self.console = Console(
            file=sys.stderr if json else sys.stdout, soft_wrap=True, highlight=False, markup=False, emoji=False
        )
        self.interim_result = ""
        """This says what the pairs show so far, until there is a verdict."""
        self._series: Series | None = None
        self._current_step = ""
        self._last_record_at = self._last_progress_at = time.monotonic()
        self._spinner = Spinner("dots")

    # Printing

    def say(self, text: str, style: str = "") -> None:
        self.console.print(Text(plain(text), style))

    def _row(self, label: str, text: str, style: str = "dim") -> None:
        """Print a label and its text. On a terminal long text wraps under itself; in a log it stays whole, for grep."""
        padded = _padded(label)
        if self.console.is_terminal:
            grid = Table.grid()
            grid.add_column(width=len(padded), style=style)
            grid.add_column(overflow="fold")
            grid.add_row(Text(label), Text(plain(text)))
            self.console.print(Padding(grid, 0, expand=False), soft_wrap=False)
        else:
            self.say(padded + text.replace("\n", "\n" + " " * len(padded)))

    def _rows(self, rows: plan_rows.Rows) -> None:
        for label, text in rows:
            self._row(label, text)

    def _progress_row(self, label: str, text: str) -> None:
        """Print a row that stays out of the standard output that a script reads."""
        if self.console.is_terminal:
            self._row(label, text)
        else:
            with suppress(OSError):  # Whoever reads the result may have closed standard error.
                print(_padded(label) + text, file=sys.stderr, flush=True)

    # Live progress

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Show the progress of the work that is done within the block."""
        with progress.listening(self):
            if not self.console.is_terminal:
                yield
                return
            from rich.live import Live

            # It is seldom redrawn, because it shares the cores with what is being measured.
            with Live(console=self.console, get_renderable=self._status_line, transient=True, refresh_per_second=2):
                yield

    def _status_line(self) -> Spinner:
        series = self._series
        parts = [self._current_step]
        if self.interim_result:
            parts.append(self.interim_result)
        if series and series.baseline:
            if series.stopped:
                parts.insert(0, "verification")
            else:
                elapsed = series.elapsed + time.monotonic() - self._last_record_at
                parts = [f"trial {len(series.trials) + 1}", *parts, f"left: {Budget(series, elapsed).left()}"]
        self._spinner.update(text=Text(one_line(" · ".join(parts), self.console.width - 3), "dim"))
        return self._spinner

    def step(self, text: str) -> None:
        self._current_step = one_line(text, 50)
        if not self.console.is_terminal and time.monotonic() - self._last_progress_at > LOG_PROGRESS_INTERVAL:
            self._last_progress_at = time.monotonic()
            self._progress_row("", "; ".join(filter(None, [self._current_step, self.interim_result])))

    def done(self, label: str, text: str) -> None:
        self._last_progress_at = time.monotonic()
        self.interim_result = ""
        self._row(label, text, "red" if label.isupper() else "green")

    def cost_estimate(self, text: str) -> None:
        self._progress_row("cost", text)

    def so_far(self, text: str) -> None:
        self.interim_result = f"so far {one_line(text, 200)}"

    def note(self, text: str) -> None:
        self._row("note", text, "yellow")

    def output(self, command: str, data: bytes) -> None:
        if self.verbose:
            self.say(f"$ {command}\n{decode(data)}".rstrip(), "dim")

    def recorded(self, series: Series, record: Record) -> None:
        self._series = series
        self.interim_result = ""
        self._last_record_at = self._last_progress_at = time.monotonic()
        # The estimate needs numpy, so it is printed only here, and `referee show` does not have to import that.
        if isinstance(record, Baseline):
            self._row("cost", reporting.verdict_cost(record, series.config.metric))
        self._print_record(series, record)
        if isinstance(record, Trial) and not self.console.is_terminal:
            self._row("", f"left: {Budget(series, record.elapsed).left()}")

    # The ledger's records

    def _print_record(self, series: Series, record: Record) -> None:
        baseline = series.baseline
        if not baseline:
            return
        if isinstance(record, Baseline):
            self._rows(plan_rows.measured_metric_rows(series.config, record))
            for warning in record.warnings:
                self.note(warning)
            self.say("")
        elif isinstance(record, Trial):
            origin = f"from {wording.parent_name(series, record)}" if series.config.search == "explore" else ""
            self._print_trial(record, baseline.metric, origin)
        elif isinstance(record, Combined):
            self._print_trial(record.trial, baseline.metric)
        elif isinstance(record, Stopped):
            self._row("stopped", f"{record.reason}: {wording.STOP_REASONS[record.reason]}")
            if series.gains and not series.verification and record.reason != "interrupted":
                time_limit = format_duration(baseline.limits.reserve)
                self._row("verify", f"on fresh checkouts and seeds, for at most {time_limit}")
        elif isinstance(record, Verification):
            self._print_verification(record, baseline.metric, decides=record == series.confirmed)
        elif isinstance(record, Challenged):
            left = f"it left {counted(len(record.scripts), 'script')}"
            self._row("challenger", "; ".join(filter(None, [record.shortfall, left])))

    def _print_trial(self, trial: Trial, metric: ChosenMetric, origin: str = "") -> None:
        kept = trial.decision == "keep"
        decision, style = ("KEEP", "bold green") if kept else ("discard", "bold")
        title = one_line(wording.trial_title(trial), MAX_TITLE_LENGTH)
        self._row(f"trial {trial.number}", f"{decision} ({trial.reason}): {title}", style)
        self._row("", "; ".join(filter(None, [origin, trial.detail, wording.evidence(trial, metric)])))
        self._print_verdict_details(trial, metric, max_benchmarks=3)
        self._print_warnings(trial)

        if kept:
            for note in reporting.keep_notes(trial):
                self._row("", note)

        output_lines = [line for line in trial.output.splitlines() if line.strip()]
        if output_lines:
            self._row("", "\n".join(f"| {one_line(line, 160)}" for line in output_lines[-3:]))

    def _print_verdict_details(self, verdict: Verdict, metric: ChosenMetric, max_benchmarks: int) -> None:
        benchmarks = wording.benchmark_changes(verdict, metric, max_benchmarks)
        if benchmarks:
            self._row("benchmarks", "\n".join(benchmarks))
        slowdown = wording.wall_time_warning(verdict, metric)
        if slowdown:
            self._row("cost", slowdown, "yellow")
        if verdict.method and verdict.method_reason:
            self._row("method", f"{methods.named(verdict.method).title} ({verdict.method_reason})")
        self._print_constraints(verdict)

    def _print_constraints(self, judged: Verdict | Verification) -> None:
        for text in wording.met_constraints(judged):
            self._row("constraint", text)

    def _print_warnings(self, judged: Verdict | Verification) -> None:
        for text in _new_warnings(judged):
            self._row("warning", text, "yellow")

    def _print_guards(self, judged: Verdict | Verification) -> None:
        """Print a line for each guard, without the findings that the verdict's reason or its warnings give."""
        reason = judged.detail if isinstance(judged, Verdict) else judged.reason
        lines = guard_summary.guard_lines(judged.guards, " ".join([reason, *_new_warnings(judged)]))
        if not guard_summary.has_failure(judged.guards):
            lines = lines or guard_summary.compared_inputs(judged.behaviour)
            lines += guard_summary.unexecuted_lines(judged.behaviour)
        if lines:
            self._row("guards", "\n".join(lines))

    def _print_examples(self, verdict: Verdict) -> None:
        for result in verdict.guards:
            if result.example:
                self._row("example", f"from {result.name}:\n{result.example.rstrip()}")

    def _print_verification(self, verification: Verification, metric: ChosenMetric, *, decides: bool) -> None:
        """The warnings of the verification that `decides` on a result are left for the outcome, which they lead."""
        status = verification.status
        for contribution in verification.contributions:
            if contribution.dropped and status != "rejected":
                self._row("dropped", f"trial {contribution.number}: {contribution.note}", "yellow")
        self._row("verify", f"{status}: {verification.reason}", _STATUS_STYLES.get(status, "dim"))
        comparisons = {"tuning": verification.tuning, "held out": verification.held_out, "solo": verification.solo}
        for label, evidence in comparisons.items():
            if evidence:
                self._row("", f"{label}: {wording.evidence(evidence, metric)}")
        if status == "confirmed" or guard_summary.has_failure(verification.guards):
            self._print_guards(verification)
        self._print_constraints(verification)
        if not decides:
            self._print_warnings(verification)

    # The commands' results

    def show_plan(self, plan: "Plan") -> None:
        """Print what a series would do, for `--dry-run`."""
        evaluator = plan.evaluator
        rows = plan_rows.evaluator_rows(evaluator, plan.branch) + plan_rows.guard_rows(evaluator.config)
        rows += plan_rows.configured_metric_rows(evaluator.config)
        self._rows(rows)
        for warning in plan.warnings:
            self.note(warning)
        exception = ", except for Referee's own clone of the repository" if plan.is_of_clone else ""
        self.say(f"\nThis was a dry run: nothing was run or written{exception}.")
        if self.json:
            config = evaluator.config.model_dump(mode="json")
            print_json({"baseline": evaluator.baseline, "branch": plan.branch, "config": config, "plan": dict(rows)})

    def show_history(self, series: Series) -> None:
        """Print the plan, and whatever the series has done so far."""
        self._series = series
        self._row("series", series.id)
        self._rows(plan_rows.evaluator_rows(series.started.evaluator, series.started.branch))
        for warning in series.started.warnings:
            self.note(warning)
        for record in (series.baseline, *series.trials, series.stopped, *series.verifications):
            if record:
                self._print_record(series, record)

    def show_outcome(self, series: Series) -> None:
        """Print the headline and the next steps, and with `json`, the whole series."""
        self.say(f"\n{wording.headline(series)}", _STATUS_STYLES.get(series.status, "bold"))
        if series.status == "running" and not is_live(series):
            self.note("No process is running it any more.")
        if series.status == "improved":
            reasons = merge_advice.reasons_for_care(series)
            answer = "\n".join([f"{merge_advice.WITH_CARE}.", *reasons]) if reasons else "Yes. Read the diff first."
            self._row("merge?", answer, "yellow" if reasons else "green")
        if series.status == "improved" and not series.config.metric.held_out:
            self.note(wording.NO_HELD_OUT)
        for note in wording.trade_off_note(series):
            self.note(note)
        for small_gain in wording.small_gains(series):
            self._row("also", small_gain)
        if series.baseline and series.baseline.metric.target and series.finished:
            self._row("target", f"{series.baseline.metric.show_target()}: {wording.target_status(series)}")
        if series.finished:
            self.say(f"{_padded('report')}{series.directory / 'report.md'} (`referee show --open` opens the page)")
        steps = [(f"{purpose}:", command) for purpose, command in wording.next_steps(series)]
        width = max((len(purpose) for purpose, _ in steps), default=0)
        for purpose, command in steps:
            self.say(f"  {purpose:<{width}}  {command}")
        if self.json:
            print_json(series.to_json())

    def show_trial(self, series: Series, trial_json: dict[str, Any]) -> None:
        """Print one trial's verdict, ref, output and diff."""
        trial = next(trial for trial in series.trials if trial.number == trial_json["number"])
        self._print_record(series, trial)
        self._print_guards(trial)
        if not guard_summary.has_failure(trial.guards):  # The example of a failure is the trial's output.
            self._print_examples(trial)
        if len(trial_json["hypothesis"]) > MAX_TITLE_LENGTH:
            self._row("in full", trial_json["hypothesis"].rstrip())
        for field in ("dropped", "host", "ref", "output"):
            if trial_json[field]:
                self._row(field, trial_json[field].rstrip())
        self.say(f"\n{trial_json['diff']}".rstrip())

    def show_preparation(self, result: dict[str, Any]) -> None:
        """Print what the prepared benchmark measures. Its proof was printed as it went."""
        if result["measures"]:
            self._row("measures", result["measures"].replace("; ", "\n"))
        if result["caveat"]:
            self._row("warning", f"{result['caveat']}.", "yellow")
        if self.json:
            print_json(result)

    def show_comparison(self, compared: "Compared", max_regression: str | None) -> None:
        """Print the verdict of `referee compare`."""
        verdict, metric = compared.verdict, compared.calibration.metric
        decision, style = ("ACCEPT", "bold green") if verdict.decision == "keep" else ("REJECT", "bold red")
        heading = f"{decision} ({verdict.reason})"
        if verdict.decision == "keep" and _new_warnings(verdict):
            heading, style = f"{heading} with care", "bold yellow"
        self.say(f"{heading}: {compared.subject}, against {compared.base[:10]}", style)
        self._print_warnings(verdict)
        self._row("found" if guard_summary.has_failure(verdict.guards) else one_line(metric.name), verdict.detail)
        if verdict.after is not None:
            self._row("evidence", wording.evidence(verdict, metric))
        self._print_guards(verdict)
        self._print_verdict_details(verdict, metric, max_benchmarks=20)
        if max_regression:
            self._row("needed", f"no regression shown to exceed {max_regression}")
        else:
            self._row("needed", f"a significant gain ({metric.show_least_gain()})")
        self._print_examples(verdict)
        if verdict.output and not guard_summary.has_failure(verdict.guards):
            self._row("output", "\n".join(verdict.output.splitlines()[-20:]))
        if self.json:
            print_json(compared.to_json())
