"""`thinkgraph studio`"""

import secrets
from pathlib import Path
from typing import Annotated

import typer

from thinkgraph.cli.exits import exit_with_error
from thinkgraph.cli.flow_options import BlockFiles

DEFAULT_PORT = 8421


def command(
    directory: Annotated[
        Path, typer.Argument(file_okay=False, help="Where flows and data files are kept.")
    ] = Path(),
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, metavar="N", help=f"By default {DEFAULT_PORT}, if it is free."
        ),
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the URL.")] = False,
    blocks: BlockFiles = None,
) -> None:
    """Open the node editor in a browser. It reads and writes only inside DIRECTORY."""
    from thinkgraph.server.hosting import PortError, announce_url, open_listening_socket, serve_app

    try:
        directory.mkdir(parents=True, exist_ok=True)
        listener = open_listening_socket(port, DEFAULT_PORT)
    except OSError as error:
        exit_with_error(f"cannot create the directory {directory}: {error.strerror}.")
    except PortError as error:
        exit_with_error(error)
    token = secrets.token_urlsafe(24)
    announce_url("The studio", listener, token, open_browser=not no_browser)

    from thinkgraph.server.studio.app import create_studio_app

    serve_app(create_studio_app(directory, token, blocks or []), listener)
