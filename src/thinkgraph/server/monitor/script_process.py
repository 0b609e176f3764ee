"""The watched script's process, as the server sees it."""

import os
import secrets
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection, Listener
from pathlib import Path
from threading import Lock, Thread
from typing import Any

from thinkgraph.server.monitor import launcher
from thinkgraph.server.monitor.run_store import RunStore

_DRAIN_TIMEOUT_SECONDS = 5


class ScriptProcess:
    """Starts `script` with `arguments` and this process's streams, and puts its runs in `store`."""

    def __init__(self, script: str, arguments: list[str], store: RunStore) -> None:
        self._store = store
        self._connection: Connection[Any, Any] | None = None
        self._send_lock = Lock()
        key = secrets.token_hex(24)
        self._listener = Listener(authkey=key.encode())
        # A terminal sends Ctrl-C to the script too. Otherwise the script gets a process group of
        # its own, so that it receives each forwarded signal exactly once.
        self._shares_terminal = sys.platform == "win32" or any(map(os.isatty, range(3)))
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(launcher.__file__)), script, *arguments],
            env={**os.environ, launcher.CONNECTION_VARIABLE: f"{key} {self._listener.address}"},
            process_group=None if self._shares_terminal else 0,
        )
        self._receiver = Thread(target=self._receive_updates, daemon=True)
        self._receiver.start()

    def wait(self) -> int:
        """Return the script's exit status once it has ended, or 128 plus its fatal signal."""
        status = self._process.wait()
        if self._connection is not None:
            # A process that the script forked may hold the connection open.
            self._receiver.join(_DRAIN_TIMEOUT_SECONDS)
        self._listener.close()
        self._store.end_script(status := status if status >= 0 else 128 - status)
        return status

    def forward_signal(self, number: int) -> None:
        """Send the signal to the script, unless the terminal has done so."""
        if not (number == signal.SIGINT and self._shares_terminal):
            self._process.send_signal(number)

    def send_command(self, run_id: int, command: str) -> None:
        """Have the script "suspend", "resume" or "cancel" a run. An ended run ignores it."""
        with self._send_lock, suppress(OSError):
            if self._connection is not None:
                self._connection.send((run_id, command))

    def _receive_updates(self) -> None:
        with suppress(EOFError, OSError):
            self._connection = self._listener.accept()
            while True:
                for update in self._connection.recv():
                    self._store.apply_update(update)
