"""`referee prepare`: the files that it leaves in the project, and those that it takes back."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import yaml

from referee.core.prepare import recorded_run
from referee.core.prepare.harness_proof import ProofResult
from referee.core.prepare.request import BENCH, CONFIG, PLANTS, UNFINISHED, Harness, PrepareRequest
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
def under_way(job: PrepareRequest) -> Iterator[Harness | None]:
    """Yields the harness that an interrupted run of the same request built, if there is one.

    An interrupt leaves everything for the next run. A harness that was refused leaves the project.
    """
    clear_after_crash(job.site.owner)
    job.work.mkdir(parents=True, exist_ok=True)
    unproved = _unproved(job)
    if not unproved:
        _take_back(job)
        (job.folder / BENCH).mkdir()
        (job.folder / UNFINISHED).touch()
    try:
        yield unproved
    except Exception:
        _end(job)
        raise
    except BaseException:
        progress.note("Interrupted. The same command goes on from here.")
        raise
    _end(job)


def note_built(job: PrepareRequest, harness: Harness) -> None:
    """Marks the harness as built, so that a run after an interrupt begins with its proof."""
    saved = {"request": job.digest, "harness": harness.model_dump(mode="json")}
    (job.work / "unproved.json").write_text(json.dumps(saved))


def note_building(job: PrepareRequest) -> None:
    (job.work / "unproved.json").unlink(missing_ok=True)


def _unproved(job: PrepareRequest) -> Harness | None:
    try:
        saved = json.loads((job.work / "unproved.json").read_text())
    except (OSError, ValueError):
        return None
    if saved["request"] != job.digest or not (job.folder / UNFINISHED).exists():
        return None
    progress.note("The benchmark is already built. Its proof begins again.")
    return Harness(**saved["harness"])


def _take_back(job: PrepareRequest) -> None:
    """Removes a harness that was not proved. One that may have been paid for is kept elsewhere."""
    marker = job.folder / UNFINISHED
    if not marker.exists():
        return
    if (job.work / "scratch").exists() and any(path != marker for path in marker.parent.iterdir()):
        kept = job.work.with_name(f"refused-{datetime.now():%Y%m%d-%H%M%S}-{job.work.name[:4]}")
        progress.note(f"The last harness is in {shutil.move(job.folder / BENCH, kept)}.")
    remove(job.folder / BENCH)


def _end(job: PrepareRequest) -> None:
    """A recording stays while there is no config, since a refusal often asks for another --sample or --check."""
    _take_back(job)
    if (job.folder / CONFIG).exists():
        remove(job.work)
        return
    for path in job.work.iterdir():
        if not path.name.startswith("recorded-"):
            remove(path)


def conclude(job: PrepareRequest, attempts: list[tuple[Harness, list[ProofResult]]]) -> dict[str, Any]:
    harness, tests = attempts[-1]
    ready = all(test.passed for test in tests)
    if ready:
        remove(job.folder / PLANTS)
        (job.folder / UNFINISHED).unlink()
        if job.record:
            recorded_run.share(job, harness.config)
        with (job.folder / CONFIG).open("x", encoding="utf-8") as file:
            file.write(_text(harness))
    else:
        (job.folder / BENCH / CONFIG).write_text(_text(harness), encoding="utf-8")
    metric = harness.config.get("metric")
    metric = metric if isinstance(metric, dict) else {}
    return {
        "status": "ready" if ready else "refused",
        "config": str(job.folder / CONFIG) if ready else None,
        "measures": metric.get("description"),
        "caveat": metric.get("caveat"),
        "hottest": harness.hottest,
        "proof": [test.model_dump() for test in tests],
        "attempts": [
            {"proof": [test.model_dump() for test in tests], **harness.model_dump(include={"usage"})}
            for harness, tests in attempts
        ],
    }
