"""A JVM on a shared core."""

import os
import shutil

import pytest

from referee.core.system import cgroup, host, processes
from referee.core.workspace.cpu_pinning import pinned, without_jvm_notice


@pytest.mark.skipif(not (shutil.which("java") and host.cores()), reason="needs java, and Linux")
@pytest.mark.parametrize("own", ["", "-XX:+UseParallelGC"])
def test_a_pinned_jvm_keeps_its_collector_and_its_output(tmp_path, own):
    command = "java -XX:+PrintCommandLineFlags -version 2>&1 | grep -o '^Picked.*Count.*\\|Use[A-Za-z1]*GC '"
    job = processes.Job(command, tmp_path, {"PATH": os.environ["PATH"], "JAVA_TOOL_OPTIONS": own})
    alone, shared = (processes.run(pinned(job, core))[0].stdout for core in (None, host.cores()[0]))
    assert b"GC" in alone and without_jvm_notice(shared) == alone


@pytest.mark.parametrize(
    ("line", "files", "limits"),
    [
        ("0::/job", {"cpu.max": "max 100000", "job/cpu.max": "50000 100000"}, [0.5]),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, [2]),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_a_containers_quota_is_read(tmp_path, line, files, limits):
    for name, text in (files | {"groups": line}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(cgroup.cpu_limits(tmp_path / "groups", tmp_path)) == limits


def test_a_jvm_with_a_quota_of_one_processor_is_not_told_of_two(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroup, "cpu_limits", lambda: [1.0])
    assert pinned(processes.Job("java", tmp_path, {}), 0).env == {}
