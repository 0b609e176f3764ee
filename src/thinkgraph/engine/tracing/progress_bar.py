"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from thinkgraph.engine.scope import LIFE_CYCLE_KINDS
from thinkgraph.engine.tracing.events import Event

type Listener = Callable[[Event], object]


@contextmanager
def show_progress_bar(node_count: int, listener: Listener | None) -> Iterator[Listener]:
    """Yield a listener that calls `listener`, counts ended nodes, and names the latest to start."""
    description = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), description
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    task = bar.add_task("", total=node_count)
    labels: dict[int, str] = {}

    def handle_event(event: Event) -> None:
        if listener is not None:
            listener(event)
        if event.nested:
            return
        if has_ended := event.kind in LIFE_CYCLE_KINDS and event.kind != "started":
            labels.pop(event.node.index, None)
        else:
            percent = "" if event.fraction is None else f"{event.fraction:.0%}"
            labels[event.node.index] = " ".join(filter(None, [event.path, percent, event.message]))
        bar.update(task, advance=int(has_ended), description=next(reversed(labels.values()), ""))

    with bar:
        yield handle_event
