"""Starting, timing and ending commands."""

from referee.core.system.processes.activity import Activity
from referee.core.system.processes.process import MAX_OUTPUT, Job, Outcome, Process, describe_exit, run
from referee.core.system.processes.tree import kill_marked

__all__ = ["MAX_OUTPUT", "Activity", "Job", "Outcome", "Process", "describe_exit", "kill_marked", "run"]
