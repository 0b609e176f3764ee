"""The state of a running studio, and the polling that keeps it in sync with the disk."""

import asyncio
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends
from starlette.requests import HTTPConnection

from thinkgraph.blocks.registry import Registry, load_blocks
from thinkgraph.flows.cache import ResultCache
from thinkgraph.flows.format import validate_flow
from thinkgraph.flows.plan import Plan, plan_flow
from thinkgraph.server.studio.events import EventBroadcaster
from thinkgraph.server.studio.installer import ExtraInstaller
from thinkgraph.server.studio.runner import WorkerSupervisor
from thinkgraph.server.studio.workspace import Workspace

_POLL_INTERVAL_SECONDS = 0.5


class Studio:
    """The state that all routes share, for a workspace `directory` and the user's `block_files`."""

    def __init__(self, directory: Path, block_files: list[Path]) -> None:
        self.workspace = Workspace(directory)
        self.block_files = [file.resolve() for file in block_files]
        self._load_time_ns, self._checked_modules = time.time_ns(), set(sys.modules)
        self.registry: Registry = load_blocks(self.block_files)
        self.cache = ResultCache()
        self.events = EventBroadcaster()
        self.runner = WorkerSupervisor(
            list(map(str, [self.workspace.directory, *self.block_files])), self.events
        )
        self.installer = ExtraInstaller(self.events, self._announce_changed_blocks)
        self._loaded_signatures = self._get_code_signatures()
        self._reload_lock = asyncio.Lock()

    def create_plan(self, flow: Any) -> Plan:
        """Return the plan of `flow`, a parsed flow file.

        Raises:
            FlowError: If `flow` is not a valid flow.
        """
        return plan_flow(validate_flow(flow), self.registry.blocks, self.workspace.path_policy)

    async def reload_changed_blocks(self) -> None:
        """Load the user's blocks again if their code has changed."""
        async with self._reload_lock:
            self._track_late_imports()
            if (state := self._get_code_signatures()) == self._loaded_signatures:
                return
            self._load_time_ns = time.time_ns()
            self._checked_modules -= self.registry.user_modules.keys()
            self.registry.unload_user_modules()
            known = self.registry.user_modules
            self.registry = await asyncio.to_thread(load_blocks, self.block_files)
            if self.registry.errors:  # A module that failed to load must still be watched.
                self.registry.user_modules = known | self.registry.user_modules
            now = self._get_code_signatures()
            self._loaded_signatures = {
                file: state.get(file, signature) for file, signature in now.items()
            }
            self._announce_changed_blocks()

    async def watch_files(self) -> None:
        """Publish changes to flows, data files, block files and extras, until cancelled."""
        scanners = {"flows": self.workspace.stat_flows, "files": self.workspace.stat_data_files}
        previous: dict[str, object] = {}
        while True:
            if self.events.has_subscribers or not previous:
                await self.reload_changed_blocks()
                self.installer.detect_changes()
                for what, scan in scanners.items():
                    stat_results = await asyncio.to_thread(scan)
                    state = {
                        name: _get_file_signature(stat_result)
                        for name, stat_result in stat_results.items()
                    }
                    if previous.setdefault(what, state) != state:
                        previous[what] = state
                        self.events.publish({"type": "changed", "what": what})
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)

    def _announce_changed_blocks(self) -> None:
        self.runner.restart_worker()
        self.events.publish({"type": "changed", "what": "blocks"})

    def _track_late_imports(self) -> None:
        """Watch the modules that blocks import inside functions, which a cache key has loaded."""
        names = sys.modules.copy().keys() - self._checked_modules
        self._checked_modules |= names
        for source in self.registry.add_sibling_modules(names, self.block_files):
            with suppress(OSError):
                # A file written since the load may have changed after it was imported.
                if (stat_result := source.stat()).st_ctime_ns < self._load_time_ns:
                    self._loaded_signatures[source] = _get_file_signature(stat_result)

    def _get_code_signatures(self) -> dict[Path, object]:
        state: dict[Path, object] = dict.fromkeys(self.registry.user_modules.values())
        for file in state:
            with suppress(OSError):
                state[file] = _get_file_signature(file.stat())
        return state


def _get_file_signature(stat_result: os.stat_result) -> object:
    return stat_result.st_size, stat_result.st_mtime_ns, stat_result.st_ctime_ns


async def _get_studio(connection: HTTPConnection) -> Studio:
    studio: Studio = connection.app.state.studio
    return studio


StudioDependency = Annotated[Studio, Depends(_get_studio)]
