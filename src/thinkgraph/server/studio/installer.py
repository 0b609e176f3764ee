"""Installs an extra into the studio's own environment, and publishes the installer's output."""

import asyncio
import importlib
import sys
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from collections import deque
from collections.abc import Callable
from typing import Any

from starlette.exceptions import HTTPException

from thinkgraph.blocks.extras import (
    EXTRAS,
    build_install_commands,
    format_install_command,
    is_extra_installed,
)
from thinkgraph.server.studio.events import EventBroadcaster

_MAX_OUTPUT_LINES = 12


class ExtraInstaller:
    """Runs one installation at a time. A request selects a key of `EXTRAS`, never a package.

    Args:
        events: Receives a "changed" event for each line of output and each change of state.
        on_change: Called when the set of installed extras has changed.
    """

    def __init__(self, events: EventBroadcaster, on_change: Callable[[], None]) -> None:
        self._events = events
        self._on_change = on_change
        self._queue = asyncio.Queue[str]()
        self._states: dict[str, str] = {}
        self._output = {extra: deque[str](maxlen=_MAX_OUTPUT_LINES) for extra in EXTRAS}
        self._installed = self._find_installed()

    def describe_extras(self) -> list[dict[str, Any]]:
        """Return each extra's name, install command, state and latest installer output."""
        return [
            {
                "name": extra,
                "command": format_install_command(extra),
                "state": self._get_state(extra),
                "output": list(self._output[extra]),
            }
            for extra in EXTRAS
        ]

    def submit(self, extra: str) -> None:
        """Queue an installation, unless `extra` is installed or being installed.

        Raises:
            HTTPException: 404, if `extra` is not a key of `EXTRAS`.
        """
        if extra not in EXTRAS:
            raise HTTPException(404, f"There is no extra {extra}. They are: {', '.join(EXTRAS)}.")
        if self._get_state(extra) in ("missing", "failed"):
            self._states[extra] = "installing"
            self._output[extra].clear()
            self._queue.put_nowait(extra)
            self._publish_change()

    async def serve(self) -> None:
        """Process the queue until cancelled."""
        while True:
            extra = await self._queue.get()
            for command in build_install_commands(extra):
                if not (succeeded := await self._run_command(command, self._output[extra])):
                    break
            importlib.invalidate_caches()
            if succeeded and is_extra_installed(extra):
                del self._states[extra]
            else:
                self._states[extra] = "failed"
            self.detect_changes()
            self._publish_change()

    def detect_changes(self) -> None:
        """Report any extra that was installed or removed, here or in a terminal."""
        if (installed := self._find_installed()) != self._installed:
            self._installed = installed
            self._on_change()
            self._publish_change()

    def _find_installed(self) -> list[str]:
        return [extra for extra in EXTRAS if self._get_state(extra) == "installed"]

    def _get_state(self, extra: str) -> str:
        # Modules appear on disk before the installer has finished.
        if self._states.get(extra) != "installing" and is_extra_installed(extra):
            return "installed"
        return self._states.get(extra, "missing")

    async def _run_command(self, command: list[str], output: deque[str]) -> bool:
        try:
            # uv reads settings from its working directory, which must not be the workspace.
            process = await asyncio.create_subprocess_exec(
                *command, cwd=sys.prefix, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, limit=2**24
            )
        except OSError as error:
            output.append(f"Cannot run {command[0]}: {error.strerror}.")
            return False
        try:
            while process.stdout and (line := await process.stdout.readline()):
                if text := line.decode(errors="replace").strip():
                    output.append(text)
                    self._publish_change()
            return await process.wait() == 0
        finally:
            if process.returncode is None:
                process.terminate()

    def _publish_change(self) -> None:
        self._events.publish({"type": "changed", "what": "extras"})
