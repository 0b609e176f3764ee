"""What `layout` and `view` share: their options, reading the network, and the progress bar."""

import gc
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from thinkgraph.cli.exits import exit_with_error, sanitize_text
from thinkgraph.layout.errors import LayoutError

if TYPE_CHECKING:
    from thinkgraph.layout.network import Network
    from thinkgraph.layout.result import Layout

FORMATS = (
    "A table of edges, an adjacency matrix or list, JSON, GraphML, GEXF, GML, DOT, Pajek, SIF, "
    "Matrix Market or METIS."
)


def _build_option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


@dataclass(frozen=True)
class NetworkOptions:
    """The options on how a network is laid out and read."""

    method: Annotated[
        str | None,
        _build_option(
            "auto|cluster|fr",
            "auto keeps distances, cluster separates communities, and fr is exact "
            "Fruchterman-Reingold. [default: auto; view chooses auto or cluster]",
        ),
    ] = None
    dim: Annotated[int | None, _build_option("2|3", "Dimensions. [default: 3]")] = None
    iterations: Annotated[int | None, _build_option("N", "[default: as the method needs]")] = None
    seed: Annotated[int | None, _build_option("N", "Another seed gives another layout.")] = None
    weight: Annotated[
        str | None,
        _build_option("NAME", "The edge attribute that holds weights. [default: weight]"),
    ] = None
    unweighted: Annotated[bool, Option("--unweighted", help="Ignore the weights.")] = False
    nodes: Annotated[
        Path | None, _build_option("FILE", "A table of node attributes, with ids.")
    ] = None
    source: Annotated[str | None, _build_option("COLUMN", "The column of the edges' sources.")] = (
        None
    )
    target: Annotated[str | None, _build_option("COLUMN", "The column of the edges' targets.")] = (
        None
    )
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether a table has column names.")
    ] = None
    directed: Annotated[bool, Option("--directed", help="The edges have a direction.")] = False
    sheet: Annotated[
        str | None, _build_option("NAME", "A workbook's sheet or an archive's file.")
    ] = None
    separator: Annotated[str | None, _build_option("CHARACTER", "Or tab, or space.")] = None
    encoding: Annotated[
        str | None, _build_option("NAME", "Such as cp1250. [default: detected]")
    ] = None
    decimal: Annotated[str | None, _build_option(".|,", "The decimal mark in tables.")] = None

    def get_layout_settings(self) -> dict[str, Any]:
        """Return the layout options that were given, as `build_layout_arguments` takes them."""
        settings = {name: getattr(self, name) for name in ("method", "dim", "iterations", "seed")}
        settings["weight"] = False if self.unweighted else self.weight
        return {name: value for name, value in settings.items() if value is not None}


def add_network_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` an option for each field of `NetworkOptions`, its first parameter."""
    shared = inspect.signature(NetworkOptions).parameters
    parameters = [*list(inspect.signature(command).parameters.values())[1:], *shared.values()]

    def run_command(**arguments: Any) -> None:
        command(NetworkOptions(**{name: arguments.pop(name) for name in shared}), **arguments)

    run_command.__doc__ = command.__doc__
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run_command


@contextmanager
def exit_on_error(output: Path | None) -> Iterator[None]:
    """Exit with a message and status 2 on invalid input, or if `output` cannot be written."""
    try:
        yield
    except LayoutError as error:
        exit_with_error(error)
    except OSError as error:
        if output is None:
            raise
        exit_with_error(f"cannot write {output}: {error.strerror}")


def check_output(output: Path | None, suffixes: Sequence[str], *inputs: Path | None) -> None:
    """Exit, before any work is done, unless `output` has one of `suffixes` and is no input."""
    if output is None:
        return
    if output.suffix.lower() not in suffixes:
        exit_with_error(f"{output}: the name must end in {' or '.join(suffixes)}")
    if not output.parent.is_dir():
        exit_with_error(f"cannot write {output}: there is no directory {output.parent}")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        exit_with_error(
            f"{output} is an input. Write to another file, so that nothing of it is lost"
        )


def read_input(file: Path | None, options: NetworkOptions) -> Network:
    """Return the network in `file`, or on standard input if `file` is None or "-"."""
    from thinkgraph.layout.formats import read_network

    # A large file makes millions of objects and no cycles, which the collector would keep scanning.
    gc.set_threshold(1_000_000)
    if file in (None, Path("-")) and sys.stdin.isatty():
        exit_with_error("name a file, or pipe a network in. See --help")
    names = ("source", "target", "header", "directed", "sheet", "separator", "encoding", "decimal")
    return read_network(
        sys.stdin.buffer if file is None or file == Path("-") else file,
        options.nodes,
        **{name: getattr(options, name) for name in names},
        on_note=lambda text: print(sanitize_text(text), file=sys.stderr),
    )


def merge_layout_arguments(network: Network, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of `force_layout`. `settings` override those in a JSON file."""
    from thinkgraph.layout.attributes import build_layout_arguments, extract_layout_options

    given = {name: value for name, value in settings.items() if value is not None}
    return build_layout_arguments(
        network, **extract_layout_options(network.graph_attributes) | given
    )


def run_layout(arguments: dict[str, Any]) -> Layout:
    """Return `force_layout(**arguments)`, with a progress bar on a terminal."""
    from thinkgraph.layout.api import force_layout

    if not sys.stderr.isatty():
        return force_layout(**arguments)
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(f"Laying out {arguments['n']:,} nodes", total=None)
        return force_layout(
            **arguments, progress=lambda done, total: bar.update(task, completed=done, total=total)
        )
