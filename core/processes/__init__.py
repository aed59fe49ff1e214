"""Starting, timing and ending commands."""

from referee.core.processes.process import MAX_OUTPUT, Activity, Job, Outcome, Process, run
from referee.core.processes.tree import end_marked

__all__ = ["MAX_OUTPUT", "Activity", "Job", "Outcome", "Process", "end_marked", "run"]
