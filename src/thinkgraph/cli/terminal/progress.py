"""A run's progress, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from thinkgraph.cli.exits import sanitize_text

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


@contextmanager
def show_progress(total: int) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yield a listener for a run of `total` nodes: bars on a terminal, or else log lines."""
    if not sys.stderr.isatty():
        yield _log_event
        return
    bars = _ProgressBars(total)
    try:
        yield bars.handle_event
    finally:
        bars.close()


def _log_event(event: dict[str, Any]) -> None:
    if event.get("state") == "running":
        sys.stderr.write(sanitize_text(f"running {event['node']}\n"))
    elif event["type"] == "printed":
        sys.stderr.write(_format_printed(event))


def _format_printed(event: dict[str, Any]) -> str:
    return sanitize_text(
        "".join(f"{event['node']} | {line}\n" for line in event["text"].splitlines())
    )


class _ProgressBars:
    def __init__(self, total: int) -> None:
        self.total = total
        self.finished_count = 0
        self.progress: Progress | None = None
        self.tasks: dict[str | None, TaskID] = {}

    def handle_event(self, event: dict[str, Any]) -> None:
        node, state = event["node"], event.get("state")
        self.finished_count += state not in (None, "running")
        if state == "running":
            # Started lazily, so that a fully cached run loads and draws nothing.
            self.progress = self.progress or self._start_display()
            self.tasks[node] = self.progress.add_task(sanitize_text(node), total=None, message="")
        if self.progress is None:
            return
        if event["type"] == "printed":
            self.progress.console.out(_format_printed(event), end="", highlight=False)
        elif event["type"] == "progress" and node in self.tasks:
            fraction, message = event["fraction"], sanitize_text(event["message"])
            total = None if fraction is None else 1
            self.progress.update(self.tasks[node], completed=fraction, total=total, message=message)
        elif state != "running" and node in self.tasks:
            self.progress.remove_task(self.tasks.pop(node))
        status = f"{self.finished_count} of {self.total} nodes"
        self.progress.update(self.tasks[None], completed=self.finished_count, message=status)

    def close(self) -> None:
        if self.progress:
            self.progress.stop()

    def _start_display(self) -> Progress:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[message]}", style="dim", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self.tasks[None] = progress.add_task("flow", total=self.total, message="")
        progress.start()
        return progress
