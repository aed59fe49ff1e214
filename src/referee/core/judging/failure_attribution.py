"""Decides whether a failure is the candidate's or the host's.

A candidate can fill a disk or run out of file handles by itself. So a failure that looks like the host's is excused
only once, only while the reference works, and never in silence.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from referee.configs.errors import HostFault
from referee.core.judging.request import JudgeRequest, JudgeSite, Judgment
from referee.core.methods.pairing.comparison import new_seed
from referee.core.methods.pairing.executor import Executor, Side
from referee.core.model.text import one_line, tail
from referee.core.model.verdicts import Discard
from referee.core.model.warnings import VerdictWarning, distinct, retried_failure
from referee.core.system import disk, progress, retries
from referee.core.system.clock import Clock, OutOfTime

MOST_RETRIES = 2
CHECK_REPEATS = 5
"""A check that failed and then passed must pass this many times more."""

OpenExecutor = Callable[[JudgeRequest, JudgeSite], AbstractContextManager[Executor]]


class FailureAttribution:
    """Judges one request, and again if the host may have spoilt the verdict."""

    def __init__(self, request: JudgeRequest, site: JudgeSite, open_executor: OpenExecutor) -> None:
        self._request = request
        self._site = site
        self._open_executor = open_executor
        self._clock = Clock()

    def judge(self, judge_once: Callable[[JudgeRequest], Judgment]) -> Judgment:
        judgment, disk_was_full = self._attempt(judge_once, self._request)
        if not (disk_was_full or _sign_of_host_fault(judgment)):
            if self._request.purpose == "trial" and judgment.verdict and judgment.verdict.reason == "check_failed":
                self._require_working_reference(run_metric=False)
            elif self._request.purpose in ("tuning", "held_out") and judgment.failed and judgment.blamed:
                return self._undecided_if_reference_fails(judgment)
            return judgment

        retried: list[Judgment] = []
        for _ in range(MOST_RETRIES):
            sign = "the disk was full" if disk_was_full else _sign_of_host_fault(judgment)
            if not sign:
                break
            self._require_working_reference(run_metric=True)
            if judgment.failed and any(earlier.failed for earlier in retried):
                break  # the candidate has failed twice, and the reference never
            progress.note(f"Judging again, since the host may be at fault: {sign}.")
            again, disk_was_full = self._attempt(judge_once, self._rest_of_request())
            if again.out_of_time:
                break
            retried.append(judgment)
            judgment = again

        failures = [earlier for earlier in retried if earlier.failed or earlier.blamed]
        failed_check = next((earlier for earlier in failures if _failed_a_check(earlier)), None)
        if failed_check and judgment.status == "confirmed" and self._checks_fail_again():
            judgment = failed_check
        return _with_warnings(judgment, [retried_failure(earlier.detail, earlier.output) for earlier in failures])

    def _attempt(self, judge_once: Callable[[JudgeRequest], Judgment], request: JudgeRequest) -> tuple[Judgment, bool]:
        return retries.without_suspension(lambda: judge_once(request), self._site.folder)

    def _rest_of_request(self) -> JudgeRequest:
        return self._request.model_copy(update={"seconds": self._request.seconds - self._clock.now()})

    def _checks_fail_again(self) -> bool:
        """One pass says little of a check that fails now and then."""
        failed = False
        with self._open_executor(self._rest_of_request(), self._site) as executor, suppress(OutOfTime):
            candidate = executor.side(self._request.candidate)
            try:
                for _ in range(CHECK_REPEATS):
                    executor.check(candidate)
            except Discard:
                failed = True
        if failed:
            self._require_working_reference(run_metric=False)
        return failed

    def _undecided_if_reference_fails(self, rejection: Judgment) -> Judgment:
        """A rejection revokes a keep for good, so it must not come from a set-up that has broken for every commit."""
        assert rejection.verdict
        try:
            self._require_working_reference(run_metric=False)
        except HostFault as fault:
            detail = f"{rejection.detail}, but the baseline fails too. {str(fault).removesuffix('.')}"
            verdict = rejection.verdict.model_copy(update={"reason": "inconclusive", "detail": detail})
            return rejection.model_copy(update={"verdict": verdict})
        return rejection

    def _require_working_reference(self, *, run_metric: bool) -> None:
        """It worked when it became the reference, so what fails now is the fault of no commit."""
        request = self._rest_of_request()
        if request.verifies:  # it is known to work only without the hidden paths, and only as the baseline
            request = request.model_copy(update={"purpose": "trial", "reference": request.evaluator.baseline})
        disk.require_space(self._site.folder)
        with self._open_executor(request, self._site) as executor, suppress(OutOfTime):
            try:
                reference = executor.side(request.reference)
                executor.set_up(reference)
                if request.purpose != "gate":  # a gate's candidate may be what fixes the base's checks
                    executor.check(reference)
                if run_metric:
                    _require_metric_runs(executor, reference)
            except Discard as discard:
                last_line = one_line(discard.output.strip().rpartition("\n")[2], 200)
                cause = f"{discard.detail} ({last_line})" if last_line else discard.detail
                raise HostFault(
                    f"The host or the set-up is broken: on {request.reference[:10]}, which worked before, {cause}."
                ) from None


def _require_metric_runs(executor: Executor, side: Side) -> None:
    """Only a failure that looks like the host's counts, since a metric such as failing tests exits with an error."""
    command = next(iter(executor.evaluator.config.metric.workloads().values()))
    outcome = executor.execute([side], command, new_seed())[0].outcome
    ending, output = f"exited with status {outcome.exit_code}", tail(outcome.stdout, outcome.stderr)
    if not outcome.ok and retries.sign_of_host_fault(f"{ending}\n{output}"):
        raise Discard("crash", f"the metric's command `{command}` {ending}", output)


def _sign_of_host_fault(judgment: Judgment) -> str | None:
    if judgment.status == "confirmed":
        return None
    return retries.sign_of_host_fault(f"{judgment.output}\n{judgment.detail}")


def _failed_a_check(judgment: Judgment) -> bool:
    return judgment.failed and judgment.verdict is not None and judgment.verdict.checks == "failed"


def _with_warnings(judgment: Judgment, warnings: list[VerdictWarning]) -> Judgment:
    if judgment.verdict is None:
        return judgment
    verdict = judgment.verdict.model_copy(update={"warnings": distinct([*judgment.verdict.warnings, *warnings])})
    return judgment.model_copy(update={"verdict": verdict})
