"""`thinkgraph serve`: layouts, or a model's predictions, over HTTP."""

import secrets
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from thinkgraph.cli.exits import exit_with_error

DEFAULT_PORT = 8422


def command(
    model: Annotated[
        Path | None,
        Option(metavar="FILE", help="Serve POST /predict with this file from save_model instead."),
    ] = None,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, help=f"0 takes any free port. [default: {DEFAULT_PORT}]"),
    ] = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(
            envvar="THINKGRAPH_TOKEN",
            show_envvar=True,
            help="The bearer token to require. For a non-loopback --host, the default is random.",
        ),
    ] = None,
) -> None:
    """Serve POST /layout or POST /predict, GET /health, and their description at /docs."""
    from thinkgraph.server.guard import is_loopback
    from thinkgraph.server.hosting import PortError, announce_url, open_listening_socket, serve_app

    try:
        listener = open_listening_socket(port, DEFAULT_PORT, host)
    except PortError as error:
        exit_with_error(error)
    generated_token = None if token or is_loopback(host) else secrets.token_urlsafe(24)
    app = _create_app(model, token or generated_token, is_loopback(host))
    # A token that the user chose stays out of logs.
    announce_url(f"The {'model' if model else 'layout'} service", listener, generated_token)
    serve_app(app, listener)


def _create_app(model_path: Path | None, token: str | None, loopback: bool) -> Any:
    if model_path is None:
        from thinkgraph.server.layout_service.app import create_layout_app

        return create_layout_app(token, loopback)
    from thinkgraph.blocks import BlockError, Model
    from thinkgraph.server.model_service.app import create_model_app

    try:
        return create_model_app(Model.load(model_path), token, loopback)
    except BlockError as error:
        exit_with_error(error)
