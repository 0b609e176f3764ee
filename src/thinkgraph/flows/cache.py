"""Nodes' results on disk, by key. An entry that cannot be read completely is a miss."""

import json
import pickle
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import cloudpickle
import polars as pl

from thinkgraph.blocks.errors import BlockError
from thinkgraph.engine.cache.store import Store
from thinkgraph.flows.keys import hash_file
from thinkgraph.flows.results import Outcome, Panels, Result


class ResultCache:
    """An entry has a result, its panels, and a pickle for each port with its tables as Arrow."""

    def __init__(self) -> None:
        self.store = Store("flows")

    def get_result(self, key: str) -> Result | None:
        """Return the stored result, provided that the files it wrote are unchanged."""
        index = self._read_json(key, "index.json")
        with suppress(BlockError):
            if index and all(
                hash_file(Path(p)) == digest for p, digest in index["file_digests"].items()
            ):
                result: Result = index["result"]
                return result
        return None

    def load(self, key: str, ports: Iterable[str]) -> Outcome | None:
        """Return the stored result, with the values of `ports` and no panels."""
        if result := self.get_result(key):
            values = {port: self.load_value(key, port) for port in ports}
            if all(value is not None for value in values.values()):
                return Outcome(values, result, {})
        return None

    def get_panels(self, key: str) -> Panels | None:
        panels: Panels | None = self._read_json(key, "panels.json")
        return panels

    def load_value(self, key: str, port: str) -> Any | None:
        if (entry := self.store.get(key)) is None:
            return None
        try:
            with (entry / f"{port}.pickle").open("rb") as file:
                return _Unpickler(file, entry).load()
        # A damaged pickle can raise anything.
        except Exception, pl.exceptions.PanicException:
            return None

    def get_table_file(self, key: str, port: str) -> Path | None:
        """The Arrow file of a port's table, to read a page from."""
        index = self._read_json(key, "index.json")
        name: str | None = index and index["tables"].get(port)
        return self.store.directory / key / name if name else None

    def save(self, outcome: Outcome, written: list[Path]) -> None:
        """Store an outcome. If that fails, its notes say so, and the run continues."""
        result = outcome.result
        try:
            self.store.discard(result["key"])
            with self.store.put(result["key"]) as entry:
                tables = _save_values(outcome, entry)
                digests = {str(path): hash_file(path) for path in written if path.exists()}
                index = {"result": result, "tables": tables, "file_digests": digests}
                (entry / "index.json").write_text(json.dumps(index))
                (entry / "panels.json").write_text(json.dumps(outcome.panels))
        except (OSError, pl.exceptions.PolarsError) as error:
            result["notes"].append(f"This result could not be cached: {error}")

    def _read_json(self, key: str, name: str) -> Any:
        if entry := self.store.get(key):
            with suppress(OSError, ValueError):
                return json.loads((entry / name).read_bytes())
        return None


def _save_values(outcome: Outcome, entry: Path) -> dict[str, str]:
    frames: dict[int, tuple[str, pl.DataFrame]] = {}
    tables = {}
    for port, value in outcome.values.items():
        path = entry / f"{port}.pickle"
        try:
            with path.open("wb") as file:
                pickler = _Pickler(file, entry, frames)
                if name := pickler.persistent_id(getattr(value, "frame", None)):
                    tables[port] = name
                pickler.dump(value)
        # The result still shows. Its value is computed again when a later node needs it.
        except pickle.PicklingError, TypeError, AttributeError:
            path.unlink()
    return tables


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(
        self, file: IO[bytes], entry: Path, frames: dict[int, tuple[str, pl.DataFrame]]
    ) -> None:
        super().__init__(file)
        self.entry = entry
        # Holding each frame keeps its id from being reused.
        self.frames = frames

    def persistent_id(self, value: Any) -> str | None:
        if not isinstance(value, pl.DataFrame) or pl.Object in value.dtypes:
            return None
        if id(value) not in self.frames:
            name = f"{len(self.frames)}.arrow"
            value.write_ipc(self.entry / name)
            self.frames[id(value)] = name, value
        return self.frames[id(value)][0]


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], entry: Path) -> None:
        super().__init__(file)
        self.entry = entry
        self.frames: dict[str, pl.DataFrame] = {}

    def persistent_load(self, name: str) -> pl.DataFrame:
        if name not in self.frames:
            self.frames[name] = pl.scan_ipc(self.entry / name, glob=False).collect()
        return self.frames[name]
