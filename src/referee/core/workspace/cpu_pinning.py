"""Pins a job to one core, in a way that leaves a JVM on the garbage collector that it has when it runs alone.

A JVM takes the serial collector where it sees one processor, and a change can gain under one collector only.
"""

import re
from dataclasses import replace

from referee.core.system import cgroup, host
from referee.core.system.processes import Job

_JVM_OPTIONS = "JAVA_TOOL_OPTIONS"
_TWO_PROCESSORS = "-XX:ActiveProcessorCount=2"
_JVM_NOTICE = re.compile(rf"(?m)^Picked up {_JVM_OPTIONS}: {_TWO_PROCESSORS}.*\n".encode())


def pinned(job: Job, core: int | None) -> Job:
    """Return the job pinned to the core, or unpinned for None."""
    if core is None or min([len(host.cores()), *cgroup.cpu_limits()]) <= 1:
        return replace(job, core=core)
    options = f"{_TWO_PROCESSORS} {job.env.get(_JVM_OPTIONS, '')}"  # The user's own come later, and so win.
    return replace(job, core=core, env={**job.env, _JVM_OPTIONS: options})


def without_jvm_notice(output: bytes) -> bytes:
    """Remove the JVM's announcement of the flag, whose digit could be read as a metric."""
    return _JVM_NOTICE.sub(b"", output) if _TWO_PROCESSORS.encode() in output else output
