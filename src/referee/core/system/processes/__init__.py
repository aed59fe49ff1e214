"""Starting, timing and ending commands."""

from referee.core.system.processes.activity import Activity
from referee.core.system.processes.process import MAX_OUTPUT, Job, Outcome, Process, ending, run
from referee.core.system.processes.tree import end_marked

__all__ = ["MAX_OUTPUT", "Activity", "Job", "Outcome", "Process", "end_marked", "ending", "run"]
