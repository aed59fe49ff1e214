import os
import signal
import subprocess
import sys

import psutil
import pytest

from projects import survivors, wait_until
from referee.core.methods.pairing import activity_probe
from referee.core.system.processes import Activity, Job, run


def outcome(command, cwd, **options):
    return run(Job(command, cwd, dict(os.environ), **options))[0]


def test_commands_run_under_pipefail_with_no_input(tmp_path):
    done = outcome("cat; echo out; echo a > /dev/stderr; echo b > /dev/stderr; yes | head -1; (exit 3) | cat", tmp_path)
    assert (done.exit_code, done.stdout, done.stderr) == (3, b"out\ny\n", b"a\nb\n")


def test_a_syntax_error_and_a_missing_folder_are_failures(tmp_path):
    assert outcome("if (", tmp_path).exit_code == 2
    assert outcome("true", tmp_path / "gone").exit_code == 127


def test_peak_memory_never_includes_referees_own(tmp_path):
    ballast = b"x" * 200_000_000
    assert outcome("true", tmp_path).peak_memory < 30e6 < len(ballast)


def test_peak_memory_is_the_whole_tree(tmp_path):
    hold = 'python -S -c \'import time; a = b"x" * 50_000_000; open("ready", "a").write("x"); time.sleep(300)\' &'
    done = outcome(f"touch ready; {hold} {hold} {hold} until grep -q xxx ready; do sleep 0.05; done; sleep 1", tmp_path)
    assert 150e6 < done.peak_memory < 220e6
    assert not survivors()


def test_cpu_time_counts_children_and_not_waiting(tmp_path):
    spin = "python -S -c 'import time\nwhile time.process_time() < 0.1: pass'"
    done = outcome(f"{spin} & {spin}; wait; sleep 0.5", tmp_path)
    assert 0.2 <= done.cpu_time < 0.45
    assert done.wall_time > 0.5


def test_a_log_past_the_limit_keeps_its_end(tmp_path):
    done = outcome("head -c 40000000 /dev/zero; echo end", tmp_path)
    assert done.ok and done.stdout.endswith(b"end\n") and len(done.stdout) < 32e6


def test_a_command_that_kills_its_launcher_fails_and_leaves_nothing(tmp_path):
    assert not outcome("kill -9 $PPID; sleep 300", tmp_path).ok
    wait_until(lambda: not survivors())
    assert outcome("true", tmp_path).ok


def test_commands_end_when_referee_is_killed(tmp_path):
    job = "Job('setsid sleep 300 & touch started; sleep 300', '.', dict(os.environ))".replace(
        "'.'", repr(str(tmp_path))
    )
    parent = subprocess.Popen(
        [sys.executable, "-c", f"import os; from referee.core.system.processes import *; run({job})"]
    )
    wait_until((tmp_path / "started").exists)
    family = psutil.Process(parent.pid).children(recursive=True)
    parent.send_signal(signal.SIGKILL)
    parent.wait()
    assert len(family) >= 3
    wait_until(lambda: not survivors())


@pytest.mark.parametrize(
    ("activity", "objection"),
    [
        (Activity(100, 2, 0), None),
        (Activity(100, 0, 7), None),
        (Activity(100, 5, 0), "the command waits"),
        (Activity(100, 1, 41), "the command runs in parallel"),
        (Activity(3, 0, 0), "the command is too short to probe"),
    ],
)
def test_the_probe_on_recorded_activity(activity, objection):
    assert activity_probe.objection(activity, 1e6) == objection
