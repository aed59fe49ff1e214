"""$REFEREE_TRY: a script with which a proposer has its edits checked and briefly measured, before it submits them.

The script only talks to Referee through two named pipes, so it works in a sandbox and knows nothing of the
evaluator. It writes its process id to one. On the other it reads lines of `<pid> says <text>`, and last
`<pid> ends <exit status>`.
"""

import contextvars
import os
import select
import shlex
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from referee.configs.errors import SetupError
from referee.core.evaluator.definition import Evaluator
from referee.core.judging.judge import Judge
from referee.core.judging.request import JudgeRequest, JudgeSite
from referee.core.model.text import plain
from referee.core.proposers.held_out import HeldOut
from referee.core.report import wording
from referee.core.system import signals
from referee.core.system.clock import Clock, host_lock
from referee.core.workspace.scratch_copy import Scratch

MAX_PAIRS = 12
MAX_WAITING_CALLERS = 8
_SCRIPT = """\
#!/usr/bin/env bash
echo $$ > {requests}
while IFS= read -r line; do
  case $line in "$$ ends "*) exit "${{line##* }}" ;; "$$ says "*) printf '%s\\n' "${{line#* says }}" ;; esac
done < {replies}
"""


@dataclass(frozen=True)
class Previewer:
    """Judges the current state of a proposer's scratch copy on a few pairs, and records nothing."""

    evaluator: Evaluator
    site: JudgeSite
    best: str
    scratch: Scratch
    held_out: Callable[[], HeldOut]
    judge_cores: list[int]
    """The judge may use these cores, even if the proposer is kept off some of them."""

    def preview(self) -> tuple[str, int]:
        """Return the text for the proposer, and an exit status that is 0 if the edits look like a keep."""
        assert self.evaluator.calibration
        metric, shell = self.evaluator.calibration.metric, self.scratch.shell
        candidate = shell.repository.commit(self.scratch.tree(), self.best, "Try")
        if self.judge_cores:
            os.sched_setaffinity(0, self.judge_cores)
        with host_lock(Clock()):
            request = JudgeRequest(
                evaluator=self._quick_evaluator(),
                reference=self.best,
                candidate=candidate,
                purpose="trial",
                seconds=shell.time_left / 2,
                label="try",
            )
            verdict = Judge(self.site).judge(request).verdict
        assert verdict
        lines = [
            f"{verdict.reason}: {verdict.detail}",
            wording.evidence(verdict, metric),
            verdict.output[-3000:],
            *wording.benchmark_changes(verdict, metric),
            "This is advice, from a few runs. The trial is judged afresh.",
        ]
        text = self.held_out().masked(plain("\n".join(filter(None, lines))))
        return text, 0 if verdict.decision == "keep" else 1

    def _quick_evaluator(self) -> Evaluator:
        config = self.evaluator.config
        metric = config.metric.model_copy(update={"max_pairs": min(config.metric.max_pairs, MAX_PAIRS)})
        return self.evaluator.model_copy(update={"config": config.model_copy(update={"metric": metric})})


@contextmanager
def serving(folder: Path, previewer: Previewer) -> Iterator[Path]:
    """Write the script into the folder and yield its path. A thread answers its calls until the block ends."""
    script, request_pipe, reply_pipe = folder / "try", folder / "try-ask", folder / "try-answer"
    script.write_text(_SCRIPT.format(requests=shlex.quote(str(request_pipe)), replies=shlex.quote(str(reply_pipe))))
    script.chmod(0o755)
    os.mkfifo(request_pipe)
    os.mkfifo(reply_pipe)
    requests = os.open(request_pipe, os.O_RDWR | os.O_NONBLOCK)
    replies = os.open(reply_pipe, os.O_RDWR | os.O_NONBLOCK)
    stop_reader, stop_writer = os.pipe()

    server = threading.Thread(
        target=contextvars.copy_context().run, args=[_serve, previewer, requests, replies, stop_reader], daemon=True
    )
    with ExitStack() as stack:
        for descriptor in (requests, replies, stop_reader, stop_writer):
            stack.callback(os.close, descriptor)
        server.start()
        # These run in reverse: cancel a preview that is under way, wake the thread, and wait for it.
        stack.callback(server.join)
        stack.callback(os.write, stop_writer, b".")
        stack.callback(signals.cancel_thread, server)
        yield script


def _serve(previewer: Previewer, requests: int, replies: int, stop: int) -> None:
    with suppress(signals.ThreadCancelled):
        while True:
            readable, _, _ = select.select([requests, stop], [], [])
            if stop in readable:
                return
            callers = os.read(requests, 4096).decode(errors="replace").split()
            for caller in callers[:MAX_WAITING_CALLERS]:
                reply = _reply(previewer, caller)
                with suppress(BlockingIOError):  # The pipe is full, because nobody reads it.
                    os.write(replies, reply.encode(errors="replace"))


def _reply(previewer: Previewer, caller: str) -> str:
    try:
        text, status = previewer.preview()
    except (SetupError, OSError) as error:
        text, status = f"It could not be tried: {plain(str(error))}", 2
    lines = "".join(f"{caller} says {line}\n" for line in text.splitlines())
    return f"{lines}{caller} ends {status}\n"
