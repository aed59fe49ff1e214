"""$REFEREE_TRY: a script that asks Referee to check and briefly measure a proposer's edits.

The script only talks through two pipes, so it works in a sandbox, and knows nothing of the evaluator.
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
from referee.core.workspace.scratch import Scratch

MOST_PAIRS = 12
_SCRIPT = """\
#!/usr/bin/env bash
echo $$ > {ask}
while IFS= read -r line; do
  case $line in "$$ ends "*) exit "${{line##* }}" ;; "$$ says "*) printf '%s\\n' "${{line#* says }}" ;; esac
done < {answer}
"""


@dataclass(frozen=True)
class Trier:
    evaluator: Evaluator
    site: JudgeSite
    best: str
    scratch: Scratch
    held_out: Callable[[], HeldOut]
    cores: list[int]
    """The judge's, which the proposer may be kept from."""

    def advice(self) -> tuple[str, int]:
        """With an exit status: 0 if the edits look like a keep."""
        config, found, shell = self.evaluator.config, self.evaluator.calibration, self.scratch.shell
        assert found
        metric = config.metric.model_copy(update={"max_pairs": min(config.metric.max_pairs, MOST_PAIRS)})
        brief = self.evaluator.model_copy(update={"config": config.model_copy(update={"metric": metric})})
        commits = {"reference": self.best, "candidate": shell.repository.commit(self.scratch.tree(), self.best, "Try")}
        if self.cores:
            os.sched_setaffinity(0, self.cores)
        with host_lock(Clock()):
            case = JudgeRequest(evaluator=brief, purpose="trial", seconds=shell.time_left / 2, label="try", **commits)
            verdict = Judge(self.site).judge(case).verdict
        assert verdict
        lines = [f"{verdict.reason}: {verdict.detail}", wording.evidence(verdict, found.metric), verdict.output[-3000:]]
        lines += [
            *wording.benchmark_changes(verdict, found.metric),
            "This is advice, from a few runs. The trial is judged afresh.",
        ]
        return self.held_out().masked(plain("\n".join(filter(None, lines)))), int(verdict.decision != "keep")


@contextmanager
def offered(folder: Path, trier: Trier) -> Iterator[Path]:
    script, pipes, over = folder / "try", {name: folder / f"try-{name}" for name in ("ask", "answer")}, os.pipe()
    script.write_text(_SCRIPT.format(**{name: shlex.quote(str(path)) for name, path in pipes.items()}))
    script.chmod(0o755)
    for path in pipes.values():
        os.mkfifo(path)
    ask, answer = (os.open(path, os.O_RDWR | os.O_NONBLOCK) for path in pipes.values())

    def serve() -> None:
        with suppress(signals.ThreadCancelled):
            while over[0] not in select.select([ask, over[0]], [], [])[0]:
                for caller in os.read(ask, 4096).decode(errors="replace").split()[:8]:
                    try:
                        text, status = trier.advice()
                    except (SetupError, OSError) as error:
                        text, status = f"It could not be tried: {plain(str(error))}", 2
                    said = "".join(f"{caller} says {line}\n" for line in text.splitlines())
                    with suppress(BlockingIOError):  # nobody reads
                        os.write(answer, f"{said}{caller} ends {status}\n".encode(errors="replace"))

    server = threading.Thread(target=contextvars.copy_context().run, args=[serve], daemon=True)
    with ExitStack() as stack:
        for descriptor in (ask, answer, *over):
            stack.callback(os.close, descriptor)
        server.start()
        stack.callback(server.join)
        stack.callback(os.write, over[1], b".")
        stack.callback(signals.cancel_thread, server)
        yield script
