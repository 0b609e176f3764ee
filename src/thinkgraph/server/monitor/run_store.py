"""The runs of one script or trace, in bounded memory."""

from threading import Lock
from time import time
from typing import Any

from thinkgraph.server.monitor.messages import MAX_ENDED_RUNS, MAX_FAILED_RUNS, RunUpdate
from thinkgraph.server.monitor.run_tree import RunTree

MAX_ENTRIES = 400_000
"""While the ended runs have more entries than this, the oldest is evicted."""


class RunStore:
    """All runs in progress, and the latest ended ones. Hold `lock` to read a run.

    Args:
        title: The name of the script or the trace file.
        is_trace: The only run was read from a file.
    """

    def __init__(self, title: str, is_trace: bool = False) -> None:
        self.lock = Lock()
        self.runs: dict[int, RunTree] = {}
        self._title, self._is_trace = title, is_trace
        self._exit_status: int | None = None
        self._run_count = self._ended_entry_count = 0
        self._ended: dict[int, RunTree] = {}
        self._failed: dict[int, RunTree] = {}

    def apply_update(self, update: RunUpdate) -> None:
        with self.lock:
            if update.topology is not None:
                self.runs[update.run_id] = RunTree(update)
            run = self.runs[update.run_id]
            run.apply_update(update)
            self._run_count = max(self._run_count, update.run_id)
            if update.end_time is not None:
                (self._failed if update.state == "failed" else self._ended)[update.run_id] = run
                self._ended_entry_count += len(run.entries)
                self._evict_runs(run)

    def end_script(self, exit_status: int) -> None:
        """Record the script's `exit_status`, and end the runs that it left in progress."""
        with self.lock:
            headers = [run.header for run in self.runs.values() if run.header.end_time is None]
        error = f"The script ended with status {exit_status} during this run."
        for header in headers:
            self.apply_update(header._replace(state="cancelled", end_time=time(), error=error))
        self._exit_status = exit_status

    def get_overview(self) -> dict[str, Any]:
        """Return the script's status, and a summary of each run, latest first."""
        with self.lock:
            return {
                "title": self._title,
                "isTrace": self._is_trace,
                "exitStatus": self._exit_status,
                "time": time(),
                "runCount": self._run_count,
                "runs": [self.runs[key].get_summary() for key in sorted(self.runs, reverse=True)],
            }

    def _evict_runs(self, latest: RunTree) -> None:
        for runs, max_count in ((self._ended, MAX_ENDED_RUNS), (self._failed, MAX_FAILED_RUNS)):
            while runs and (len(runs) > max_count or self._ended_entry_count > MAX_ENTRIES):
                if runs[run_id := next(iter(runs))] is latest:
                    break
                self._ended_entry_count -= len(runs.pop(run_id).entries)
                del self.runs[run_id]
