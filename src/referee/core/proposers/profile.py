"""Profiles a commit, for the brief and the report. That runs candidate code, and is done once for each commit."""

import itertools
import re
from contextlib import nullcontext
from pathlib import Path

from referee.configs.units import decode
from referee.core.evaluator.definition import Evaluator
from referee.core.judging.local_executor import LocalExecutor
from referee.core.judging.request import JudgeRequest, JudgeSite
from referee.core.ledger.folder import profile_file
from referee.core.methods.pairing.comparison import new_seed
from referee.core.model.profile import Profile, StoredProfile
from referee.core.model.text import one_line, plain, tail
from referee.core.model.verdicts import Discard
from referee.core.proposers import profilers
from referee.core.proposers.held_out import HeldOut
from referee.core.proposers.profilers.session import Session
from referee.core.proposers.profilers.stacks import LEAST_SHARE
from referee.core.system import processes, progress
from referee.core.system.clock import host_lock
from referee.core.system.git import Repository
from referee.core.system.processes import describe_exit
from referee.core.workspace import service
from referee.core.workspace.shell import Place, Shell

MAX_CHARACTERS = 3000
MAX_FUNCTIONS = 12
TIME_SHARE = 1 / 3
"""A profile may take this share of the trial's time. The rest is the proposer's and the judge's."""
MAX_SECONDS_UNASKED = 60.0
_CODE = re.compile(r"\.(pyx?|rs|go|[cm]?[jt]sx?|c|cc|cpp|cu|h|hpp|cs|java|kt|exs?|rb|php|swift|zig|sh|sql)$")
_NOTHING_SEEN = (
    "it saw no editable Python, Node or native code run (native code needs perf or valgrind); "
    "give `profile` a profiler's command, or `off`"
)


def is_automatic(evaluator: Evaluator, repository: Repository, commit: str) -> bool:
    """Unless it is asked for, a profile is taken only of a time, and of languages that Referee has a profiler for."""
    if evaluator.config.profile:
        return evaluator.config.profile == "auto"
    assert evaluator.calibration
    is_run_time = evaluator.calibration.metric.is_time and not evaluator.times_build
    return is_run_time and profilers.can_profile(evaluator.editable_files(repository, commit))


def of_commit(evaluator: Evaluator, site: JudgeSite, commit: str, shell: Shell, directory: Path) -> StoredProfile:
    """Gives a commit's profile, from the series' folder if it is there. If none can be taken, the user is told once."""
    if not (evaluator.config.profile_command or is_automatic(evaluator, shell.repository, commit)):
        return StoredProfile()
    stored = profile_file(directory, commit)
    if not stored.exists():
        request = JudgeRequest(
            evaluator=evaluator, reference=commit, candidate=commit, purpose="trial", seconds=shell.time_left
        )
        with host_lock(shell.clock), LocalExecutor.opened(request, site) as executor:
            if not stored.exists():  # Another proposer may have taken it while this one waited for the lock.
                _store(_take_or_say_why_not(executor, commit), stored)
    return StoredProfile.model_validate_json(stored.read_bytes())


def _store(profile: StoredProfile, file: Path) -> None:
    file.parent.mkdir(exist_ok=True)
    draft = file.with_suffix(".part")
    draft.write_text(profile.model_dump_json(), encoding="utf-8")
    draft.replace(file)


def as_text(stored: StoredProfile) -> str:
    """Writes a profile for the brief. Two languages share the room."""
    if not stored.profiles:
        return stored.output
    return "\n\n".join(_table(profile, MAX_FUNCTIONS // len(stored.profiles)) for profile in stored.profiles)


def _table(profile: Profile, length: int) -> str:
    title = f"By {profile.tool}. Editable code, with the libraries that it calls, takes {profile.editable_share:.0%}."
    rows = [f"{title} {profile.remark}".strip(), "Functions, by their own share of the whole run:"]
    for function in profile.functions[:length]:
        if max(function.own_share, function.total_share or 0) < LEAST_SHARE:
            continue
        row = f"{function.own_share:4.0%}  {one_line(function.name, 80)} ({function.path})"
        if function.total_share and function.total_share >= function.own_share + 0.01:
            row += f", {function.total_share:.0%} with all that it calls"
        rows.append(row)
    if profile.lines:
        rows.append("Lines:")
    for line in profile.lines[:length]:
        rows.append(f"{line.share:4.0%}  {line.path}:{line.number} in {one_line(line.function, 80)}: {line.source}")
    return "\n".join(rows)


def hot_spots(stored: StoredProfile, evaluator: Evaluator, repository: Repository) -> list[str]:
    """Lists the hottest functions of an automatic profile, or else the editable sources, largest first."""
    if stored.profiles:
        return [f"{function.name} in {function.path}" for function in stored.profiles[0].functions[:MAX_FUNCTIONS]]
    sizes = repository.file_sizes(evaluator.baseline)
    largest = sorted(filter(_CODE.search, sizes), key=lambda path: -sizes[path])
    return list(itertools.islice((path for path in largest if not evaluator.scope.protection(path)), 64))


def _take_or_say_why_not(executor: LocalExecutor, commit: str) -> StoredProfile:
    try:
        return _take(executor, commit)
    except Discard as failure:
        last_line = one_line(failure.output.rstrip().rpartition("\n")[2], 200)
        cause = f"{failure.detail} ({last_line})" if last_line else failure.detail
        progress.note(f"There is no profile: {cause}.")
        return StoredProfile()


def _take(executor: LocalExecutor, commit: str) -> StoredProfile:
    config, command = executor.config, executor.config.profile_command
    if command and HeldOut(executor.evaluator, executor.repository).named_in(command):
        raise Discard("scope", "`profile` names a held-out workload, which no proposer may see; give it a tuning one")
    side = executor.side(commit)
    executor.set_up(side)
    progress.step("profiling")
    checkout = executor.checkouts[side.slot]
    env = {"REFEREE_SEED": str(new_seed())}
    if config.service:
        env["REFEREE_PORT"] = str(service.free_port())
    seconds = executor.time_left() * TIME_SHARE
    if not config.profile:
        seconds = min(seconds, MAX_SECONDS_UNASKED)
    try:
        with executor.shell.at(checkout.path, env) as place:
            if command:
                return StoredProfile(output=_output_of(command, place, seconds))
            editable = frozenset(executor.evaluator.editable_files(executor.repository, commit))
            return _automatic(Session(checkout, place, editable, executor.now() + seconds))
    finally:
        checkout.restore()


def _automatic(session: Session) -> StoredProfile:
    profiles = profilers.take(session)
    if profiles:
        return StoredProfile(profiles=profiles)
    raise session.failures[0] if session.failures else Discard("no_metric", _NOTHING_SEEN)


def _output_of(command: str, place: Place, seconds: float) -> str:
    server = place.shell.config.service
    with service.serving(server, place) if server else nullcontext():
        (outcome,) = processes.run(place.job(command, min(max(seconds, 0.001), place.shell.run_timeout)))
    if not outcome.ok:
        raise Discard("crash", f"its command {describe_exit(outcome)}", tail(outcome.stdout, outcome.stderr))
    # Profilers put the hottest first.
    text = plain(decode((outcome.stdout.strip() or outcome.stderr)[: MAX_CHARACTERS * 8]))
    for root in (place.folder.resolve(), place.folder):
        text = text.replace(f"{root}/", "")
    return text[:MAX_CHARACTERS]
