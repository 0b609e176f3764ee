"""Routes that show and download results. All of them read from the cache."""

import shutil
import tempfile
import threading
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, HTTPException, Query
from fastapi import Path as PathParameter
from fastapi.responses import FileResponse, JSONResponse
from starlette.background import BackgroundTask

from thinkgraph.blocks.columns import get_column_kinds, require_column
from thinkgraph.blocks.transforms.tabular.summaries import summarize_columns
from thinkgraph.blocks.values import Value
from thinkgraph.flows.results import serialize_rows, to_json_value
from thinkgraph.server.studio.state import Studio, StudioDependency

MAX_PAGE_ROWS = 1000

router = APIRouter(prefix="/results/{key}/{port}")

Key = Annotated[str, PathParameter(pattern="^[0-9a-f]{40}$")]
PortName = Annotated[str, PathParameter(pattern=r"^\w{1,100}$")]

# Unpickling imports libraries, which two threads must not start at once.
_unpickle_lock = threading.Lock()


@router.get("")
def get_panels(studio: StudioDependency, key: Key, port: PortName) -> JSONResponse:
    """Return the panels that display an output: 404 if it is not cached."""
    stored = studio.cache.get_panels(key) or {}
    if port not in stored:
        raise _build_not_cached_error()
    return JSONResponse({"panels": stored[port]})


@router.get("/rows")
def get_rows(
    studio: StudioDependency,
    key: Key,
    port: PortName,
    offset: Annotated[int, Query(ge=0, lt=2**32)] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_ROWS)] = 100,
    sort: str | None = None,
    descending: bool = False,
) -> JSONResponse:
    """Return one page of a table: 404 if it is not cached, 422 if `sort` is not a column."""
    file = _get_table_file(studio, key, port)
    if sort is None:
        table = pl.scan_ipc(file, glob=False)
        total, page = table.select(pl.len()).collect().item(), table.slice(offset, limit).collect()
    else:
        order = _sort_row_indices(file, sort, descending)
        total, page = len(order), _read_table(file)[order.slice(offset, limit)]
    columns = [{"name": name, "kind": kind} for name, kind in get_column_kinds(page).items()]
    return JSONResponse({"total": total, "columns": columns, "rows": serialize_rows(page.rows())})


@router.get("/columns")
def get_columns(studio: StudioDependency, key: Key, port: PortName) -> JSONResponse:
    """Return summary statistics for each column of a table: 404 if it is not cached."""
    return JSONResponse({"columns": _summarize_table(_get_table_file(studio, key, port))})


@router.get("/scene")
def get_scene(studio: StudioDependency, key: Key, port: PortName) -> JSONResponse:
    """Return a network as the 3D viewer's scene: 422 if the output is not a network."""
    if (get_scene_data := getattr(_load_value(studio, key, port), "scene", None)) is None:
        raise HTTPException(422, "This result is not a network.")
    return JSONResponse(get_scene_data())


@router.get("/download")
def download_result(
    studio: StudioDependency, key: Key, port: PortName, format: str
) -> FileResponse:
    """Return an output as a file with the suffix `format`: 422 if it has no such format."""
    value = _load_value(studio, key, port)
    if not isinstance(value, Value) or format not in value.formats:
        allowed = ", ".join(getattr(value, "formats", ())) or "nothing"
        raise HTTPException(422, f"This result can be saved as {allowed}.")
    file = Path(tempfile.mkdtemp(prefix="thinkgraph-")) / f"{port}{format}"
    try:
        value.save(file)
    except BaseException:
        shutil.rmtree(file.parent)
        raise
    return FileResponse(
        file, filename=file.name, background=BackgroundTask(shutil.rmtree, file.parent)
    )


def _build_not_cached_error() -> HTTPException:
    return HTTPException(404, "This result is not in the cache. Run the node again.")


def _load_value(studio: Studio, key: str, port: str) -> Any:
    with _unpickle_lock:
        if (value := studio.cache.load_value(key, port)) is None:
            raise _build_not_cached_error()
    return value


def _get_table_file(studio: Studio, key: str, port: str) -> Path:
    if (file := studio.cache.get_table_file(key, port)) is None:
        raise _build_not_cached_error()
    return file


@lru_cache(maxsize=1)
def _read_table(file: Path) -> pl.DataFrame:
    return pl.scan_ipc(file, glob=False).collect()


@lru_cache(maxsize=4)
def _sort_row_indices(file: Path, column: str, descending: bool) -> pl.Series:
    table = _read_table(file)
    require_column(column, table.columns)
    values = table.get_column(column)
    sortable = values.cast(pl.String) if values.dtype == pl.Enum else values
    return sortable.arg_sort(descending=descending, nulls_last=True)


@lru_cache(maxsize=32)
def _summarize_table(file: Path) -> Any:
    return to_json_value(summarize_columns(_read_table(file)))
