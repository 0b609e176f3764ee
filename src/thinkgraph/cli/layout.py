"""`thinkgraph layout`: positions for a network file, or for a stream of requests."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Annotated

from typer import Argument, Option

from thinkgraph.cli import networks
from thinkgraph.cli.exits import exit_with_error
from thinkgraph.layout.errors import LayoutError


@networks.add_network_options
def command(
    options: networks.NetworkOptions,
    file: Annotated[
        Path | None, Argument(metavar="FILE", help=f"{networks.FORMATS} [default: stdin]")
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .json, .csv, .graphml or .gexf file. [default: JSON on stdout]",
        ),
    ] = None,
    stream: Annotated[
        bool, Option("--stream", help="Answer one layout_engine request a line, until stdin ends.")
    ] = False,
    backend: Annotated[str | None, Option(metavar="cuda|cpu|numpy", help="[default: auto]")] = None,
    warm: Annotated[bool | None, Option("--warm", help="Start from the file's x, y and z.")] = None,
) -> None:
    """Compute positions for a network, and write it with x, y and z added to each node."""
    if stream:
        if file or output or backend or warm or options != networks.NetworkOptions():
            exit_with_error("--stream takes no file and no other option: each request sets its own")
        return _serve_requests()
    from thinkgraph.layout.formats import WRITE_SUFFIXES, write_network
    from thinkgraph.layout.formats.json_files import serialize_json

    networks.check_output(output, WRITE_SUFFIXES, file, options.nodes)
    with networks.exit_on_error(output):
        network = networks.read_input(file, options)
        settings = options.get_layout_settings() | {"backend": backend, "warm": warm}
        arguments = networks.merge_layout_arguments(network, settings)
        start_time = perf_counter()
        layout = networks.run_layout(arguments)
        seconds = perf_counter() - start_time
        for axis, name in network.get_axis_renames().items():
            print(f"The node attribute {axis} is kept as {name}.", file=sys.stderr)
        result = network.with_positions(layout.positions)
        if output is None:
            metadata = {"ms": round(seconds * 1000, 3), "backend": layout.backend}
            sys.stdout.writelines(
                serialize_json(replace(result, graph_attributes=result.graph_attributes | metadata))
            )
        else:
            write_network(result, output)
    print(
        f"Laid out {len(network.ids):,} nodes and {len(network.edges):,} edges "
        f"in {seconds:.2f} s on {layout.backend}: {layout.reason}",
        file=sys.stderr,
    )
    return None


def _serve_requests() -> None:
    """Write one line for each line of input, in order. An invalid request gets {"error": cause}."""
    from thinkgraph.layout.backends.choice import warm_up
    from thinkgraph.layout.request import MAX_REQUEST_BYTES, LayoutRequest

    warm_up()
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    while line := requests.readline(MAX_REQUEST_BYTES + 1):
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = requests.readline(2**20)
        if line.isspace():
            continue
        try:
            reply = LayoutRequest(line).answer()
        except LayoutError as error:
            reply = json.dumps({"error": str(error)}).encode()
        replies.write(reply + b"\n")
        replies.flush()
