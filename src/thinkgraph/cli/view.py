"""`thinkgraph view`: a network file in the 3D viewer, or saved as one HTML file."""

import secrets
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from thinkgraph.cli import networks
from thinkgraph.cli.exits import exit_with_error, sanitize_text

if TYPE_CHECKING:
    from thinkgraph.server.frame_stream import LayoutFrameStream

DEFAULT_PORT = 8423


@networks.add_network_options
def command(
    options: networks.NetworkOptions,
    file: Annotated[Path, Argument(metavar="FILE", help=networks.FORMATS)],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT.html", help="Save one self-contained page instead."),
    ] = None,
    color: Annotated[
        str | None, Option(metavar="NAME", help="The node attribute to colour by.")
    ] = None,
    size: Annotated[
        str | None, Option(metavar="NAME", help="The node attribute to size by.")
    ] = None,
    label: Annotated[
        str | None, Option(metavar="NAME", help="The node attribute to label by.")
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="[default: the file's name]")] = None,
    relayout: Annotated[
        bool, Option("--relayout", help="Compute positions even if the file holds some.")
    ] = False,
    port: Annotated[int | None, Option(min=0, max=65535, help="0 takes any free port.")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the URL.")] = False,
) -> None:
    """Show a network in 3D, with its layout animated as it is computed."""
    from thinkgraph.layout.attributes import choose_method, get_stored_positions
    from thinkgraph.layout.viewer.page import build_content_security_policy, write_page
    from thinkgraph.layout.viewer.scene import build_scene, resolve_initial_attributes
    from thinkgraph.server.frame_stream import Frame, LayoutFrameStream, generate_frames

    networks.check_output(output, (".html", ".htm"), file, options.nodes)
    with networks.exit_on_error(output):
        build_content_security_policy()  # Fails now if the viewer is not built.
        network = networks.read_input(file, options)
        appearance: dict[str, Any] = {
            "title": title or file.name,
            **resolve_initial_attributes(network, color, size, label),
        }
        settings = options.get_layout_settings()
        stored = None if relayout or settings else get_stored_positions(network)
        if stored is None:
            arguments = networks.merge_layout_arguments(network, settings)
            arguments["method"], explanation = choose_method(arguments)
            appearance |= {"method": arguments["method"], "explanation": explanation}
            print(sanitize_text(explanation), file=sys.stderr)
        else:
            settings = {"dim": stored.shape[1]}
            print("Using the file's own positions. --relayout computes new ones.", file=sys.stderr)
        if output is not None:
            positions = networks.run_layout(arguments).positions if stored is None else stored
            write_page(build_scene(network, positions, **appearance), output)
            print(sanitize_text(f"Wrote {len(network.ids):,} nodes to {output}."), file=sys.stderr)
        else:

            def start_layout(method: str) -> Iterator[Frame]:
                overrides = settings | {"method": method}
                return generate_frames(networks.merge_layout_arguments(network, overrides))

            frames = generate_frames(arguments) if stored is None else iter([Frame(stored, 0, 0)])
            with LayoutFrameStream(network, appearance, frames, start_layout) as stream:
                _serve_viewer(stream, port, open_browser=not no_browser)


def _serve_viewer(stream: LayoutFrameStream, port: int | None, open_browser: bool) -> None:
    from thinkgraph.server.hosting import PortError, announce_url, open_listening_socket, serve_app
    from thinkgraph.server.viewer import create_viewer_app

    try:
        listener = open_listening_socket(port, DEFAULT_PORT)
    except PortError as error:
        exit_with_error(error)
    token = secrets.token_urlsafe(24)
    announce_url("The viewer", listener, token, open_browser)
    serve_app(create_viewer_app(stream, token), listener)
