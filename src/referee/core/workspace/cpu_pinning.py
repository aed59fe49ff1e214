"""Keeps a JVM that is pinned to one core on the garbage collector that it has when it runs alone.

It takes the serial collector where it sees one processor, and a change can gain under one collector only.
"""

import re
from dataclasses import replace

from referee.core.system import cgroup, host
from referee.core.system.processes import Job

_VARIABLE, _FLAG = "JAVA_TOOL_OPTIONS", "-XX:ActiveProcessorCount=2"
_NOTICE = re.compile(rf"(?m)^Picked up {_VARIABLE}: {_FLAG}.*\n".encode())


def pinned(job: Job, core: int | None) -> Job:
    if core is None or min([len(host.cores()), *cgroup.cpu_limits()]) <= 1:
        return replace(job, core=core)
    options = f"{_FLAG} {job.env.get(_VARIABLE, '')}"  # the user's own come later, and so prevail
    return replace(job, core=core, env={**job.env, _VARIABLE: options})


def without_jvm_notice(output: bytes) -> bytes:
    """The JVM announces the flag, whose digit would be a second number beside a lone one."""
    return _NOTICE.sub(b"", output) if _FLAG.encode() in output else output
