"""`referee prepare`: the files that it leaves in the project, and those that it takes back."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import yaml

from referee.core.prepare.harness_proof import ProofResult
from referee.core.prepare.request import BENCH, CONFIG, PLANTS, Harness, PrepareRequest
from referee.core.system import progress
from referee.core.system.home import remove
from referee.core.workspace.shell import clear_after_crash

_ORDER = ("goal", "workdir", "setup", "carry", "metric", "same_output", "same_behaviour", "checks")


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in str(value) else style)


def _text(harness: Harness) -> str:
    config = {key: harness.config[key] for key in (*_ORDER, *harness.config) if key in harness.config}
    return yaml.dump(config, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


@contextmanager
def under_way(job: PrepareRequest) -> Iterator[None]:
    """A harness that was not proved leaves the project. One that may have been paid for is kept elsewhere."""
    clear_after_crash(job.site.owner)
    remove(job.work)
    job.work.mkdir(parents=True)
    (job.folder / BENCH).mkdir()
    try:
        yield
    finally:
        if job.proposer and not (job.folder / CONFIG).exists() and any((job.folder / BENCH).glob("*")):
            kept = job.work.with_name(f"refused-{datetime.now():%Y%m%d-%H%M%S}-{job.work.name[:4]}")
            progress.note(f"The last harness is in {shutil.move(job.folder / BENCH, kept)}.")
        if not (job.folder / CONFIG).exists():
            remove(job.folder / BENCH)
        remove(job.work)


def conclude(job: PrepareRequest, attempts: list[tuple[Harness, list[ProofResult]]]) -> dict[str, Any]:
    harness, tests = attempts[-1]
    if ready := all(test.passed for test in tests):
        remove(job.folder / PLANTS)
        with (job.folder / CONFIG).open("x", encoding="utf-8") as file:
            file.write(_text(harness))
    elif (job.folder / BENCH).is_dir():
        (job.folder / BENCH / CONFIG).write_text(_text(harness), encoding="utf-8")
    return {
        "status": "ready" if ready else "refused",
        "config": str(job.folder / CONFIG) if ready else None,
        "hottest": harness.hottest,
        "proof": [test.model_dump() for test in tests],
        "attempts": [
            {"proof": [test.model_dump() for test in tests], **harness.model_dump(include={"usage"})}
            for harness, tests in attempts
        ],
    }
