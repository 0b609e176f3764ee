"""Binds a port, prints its URL and runs an ASGI app on it."""

import errno
import socket
import threading
import webbrowser
from contextlib import suppress

from starlette.types import ASGIApp

LOOPBACK = "127.0.0.1"


class PortError(Exception):
    """The address cannot be bound."""


def open_listening_socket(
    port: int | None, default_port: int, host: str = LOOPBACK
) -> socket.socket:
    """Return a socket that listens on `host` and `port`.

    If `port` is None, it uses `default_port`, or any free port if that is in use.

    Raises:
        PortError: If `port` is in use or `host` cannot be bound.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host, default_port if port is None else port), family=family
        )
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise PortError(f"cannot listen on {host}: {error.strerror}.") from None
        if port is None:
            return open_listening_socket(0, default_port, host)
        raise PortError(f"port {port} is in use. Choose another with --port.") from None
    # Connections inherit this. Without it, a response in two writes waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def announce_url(
    server_name: str, listener: socket.socket, token: str | None, open_browser: bool = False
) -> None:
    """Print the URL of `listener`, with `token` if given, and open it if `open_browser`.

    Connections queue on the socket until `serve_app` runs.
    """
    host, port = listener.getsockname()[:2]
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    if token:
        url += f"?token={token}"
    print(f"{server_name} is at {url}", flush=True)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


def serve_app(app: ASGIApp, listener: socket.socket) -> None:
    """Serve `app` on `listener` until Ctrl-C or SIGTERM, then close the socket."""
    import uvicorn

    config = uvicorn.Config(
        app, log_level="warning", access_log=False, proxy_headers=False, timeout_graceful_shutdown=2
    )
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
