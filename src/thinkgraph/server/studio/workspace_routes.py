"""Routes for the workspace's flows and data files."""

import asyncio
import os
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request

from thinkgraph.flows.format import parse_flow, validate_flow
from thinkgraph.server.studio.locator import LOCATOR_PATTERN, Locator
from thinkgraph.server.studio.state import StudioDependency
from thinkgraph.server.studio.workspace import UPLOAD_LIMIT

router = APIRouter()

LocatorBody = Annotated[str | None, Body(pattern=LOCATOR_PATTERN)]


@router.get("/flows")
def list_flows(studio: StudioDependency) -> dict[str, Any]:
    """Return the workspace's path and its flows, newest first."""
    return {"directory": str(studio.workspace.directory), "flows": studio.workspace.list_flows()}


@router.get("/flows/{name}")
def open_flow(
    studio: StudioDependency,
    name: str,
    locator: Annotated[str | None, Query(pattern=LOCATOR_PATTERN)] = None,
) -> dict[str, Any]:
    """Return a flow and its revision: 404 if it is absent, 422 if it is invalid.

    With `locator`, which is empty at first, the response also has the file's `name`, `trashed` and
    next `locator`. That one finds the flow after a move, even in the trash.
    """
    return _select_fields(studio.workspace.read(name, _parse_locator(locator)), locator)


@router.put("/flows/{name}")
def save_flow(
    studio: StudioDependency,
    name: str,
    flow: Annotated[dict[str, Any], Body()],
    revision: Annotated[str | None, Body()] = None,
    locator: LocatorBody = None,
) -> dict[str, Any]:
    """Replace `revision`, or create the flow if it is null: 409 if the file has changed since."""
    version = studio.workspace.save(name, validate_flow(flow), revision, _parse_locator(locator))
    return _select_fields(version, locator)


@router.post("/flows/{name}/rename")
def rename_flow(
    studio: StudioDependency, name: str, to: Annotated[str, Body()], locator: LocatorBody = None
) -> dict[str, str]:
    """Rename a flow: 409 if the name `to` is in use."""
    studio.workspace.rename(name, to, _parse_locator(locator))
    return {"name": to}


@router.post("/parse")
async def parse_flow_text(request: Request, label: str = "The flow") -> dict[str, Any]:
    """Return the flow in the body: 422, with `label` as the message's subject, if it is invalid."""
    return {"flow": await asyncio.to_thread(parse_flow, await request.body(), label)}


@router.delete("/flows/{name}")
def trash_flow(studio: StudioDependency, name: str) -> dict[str, str]:
    """Move a flow to .trash/: 404 if it is absent."""
    studio.workspace.move_to_trash(name)
    return {"name": name}


@router.get("/files")
def list_files(studio: StudioDependency) -> dict[str, Any]:
    """Return the data files, and the maximum size of an upload in bytes."""
    stat_results = studio.workspace.stat_data_files().items()
    files = [{"path": path, "size": s.st_size, "modified": s.st_mtime} for path, s in stat_results]
    return {"files": files, "upload_limit": UPLOAD_LIMIT}


@router.get("/sheets")
def list_sheets(studio: StudioDependency, path: str) -> dict[str, list[str]]:
    """Return the visible sheets of the workbook `path`. Any other file has none."""
    return {"sheets": studio.workspace.list_sheets(path)}


@router.put("/files/{name}")
async def upload_file(studio: StudioDependency, name: str, request: Request) -> dict[str, str]:
    """Store the body as a new file, and return its name, which differs if `name` is in use."""
    workspace = studio.workspace
    workspace.check_upload_name(name)
    temporary_file = workspace.directory / f".{os.urandom(6).hex()}.partial"
    try:
        with temporary_file.open("xb") as file:
            async for chunk in request.stream():
                await asyncio.to_thread(file.write, chunk)
        return {"path": await asyncio.to_thread(workspace.store_upload, temporary_file, name)}
    finally:
        temporary_file.unlink(missing_ok=True)


def _parse_locator(text: str | None) -> Locator | None:
    return Locator.parse(text) if text else None


def _select_fields(version: dict[str, Any], locator: str | None) -> dict[str, Any]:
    """Omit the file's location, unless the request has a `locator`."""
    basic_fields: dict[str, Any] = {
        name: version[name] for name in ("flow", "revision") if name in version
    }
    return basic_fields if locator is None else version
