"""`thinkgraph watch`"""

import secrets
import signal
import sys
import time
from pathlib import Path
from socket import socket
from threading import Thread
from typing import Annotated

import typer

from thinkgraph.cli.exits import exit_with_error
from thinkgraph.server.hosting import PortError, announce_url, open_listening_socket, serve_app
from thinkgraph.server.monitor.run_store import RunStore
from thinkgraph.server.monitor.script_process import ScriptProcess
from thinkgraph.server.monitor.trace_reader import TraceError, read_trace

DEFAULT_PORT = 8424


def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A Python script, or a .json trace.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[ARGS]...", help="The script's arguments.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, metavar="N", help=f"By default {DEFAULT_PORT}, if it is free."
        ),
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the URL.")] = False,
) -> None:
    """Run a script and show its graphs live in a browser until Ctrl-C, or replay a saved trace.

    Everything after a script's name goes to the script. The exit status is the script's.
    """
    path = Path(file)
    if not path.is_file():
        exit_with_error(f"{file} is not a file. Give a Python script, or a .json trace.")
    is_trace = path.suffix.lower() == ".json"
    try:
        store = read_trace(path) if is_trace else RunStore(path.name)
        listener = open_listening_socket(port, DEFAULT_PORT)
    except (PortError, TraceError) as error:
        exit_with_error(error)
    if is_trace and arguments:
        exit_with_error(f"a trace takes no arguments, but got {' '.join(arguments)}.")
    token = secrets.token_urlsafe(24)
    if is_trace:
        announce_url("The monitor", listener, token, open_browser=not no_browser)
        _serve_page(store, token, listener, None)
    else:
        raise SystemExit(
            _watch_script(file, arguments or [], store, token, listener, not no_browser)
        )


def _watch_script(
    file: str,
    arguments: list[str],
    store: RunStore,
    token: str,
    listener: socket,
    open_browser: bool,
) -> int:
    """Return the script's exit status, once it has ended and a signal has stopped the monitor."""
    script: ScriptProcess | None = None
    signals: list[int] = []

    def handle_signal(number: int, frame: object) -> None:
        signals.append(number)
        if script is not None:
            script.forward_signal(number)

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and (name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN):  # nohup.
            signal.signal(number, handle_signal)
    announce_url("The monitor", listener, token, open_browser)
    started = ScriptProcess(file, arguments, store)
    if signals:
        started.forward_signal(signals[0])
    script = started
    Thread(target=_serve_page, args=(store, token, listener, script), daemon=True).start()
    status = script.wait()
    if not signals and sys.stderr.isatty():
        print(f"{file} ended with status {status}. Ctrl-C stops the monitor.", file=sys.stderr)
    while not signals:
        time.sleep(0.1)  # Ctrl-C does not interrupt a wait for a lock on Windows.
    return status


def _serve_page(
    store: RunStore, token: str, listener: socket, script: ScriptProcess | None
) -> None:
    from thinkgraph.server.monitor.app import create_monitor_app

    serve_app(create_monitor_app(store, token, script.send_command if script else None), listener)
