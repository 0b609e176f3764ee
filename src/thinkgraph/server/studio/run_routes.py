"""Routes that describe blocks, install extras, and validate, run and export flows."""

import asyncio
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Body, WebSocket, WebSocketDisconnect
from fastapi.responses import PlainTextResponse

from thinkgraph.blocks.spec import Block
from thinkgraph.flows.export import export_script
from thinkgraph.flows.format import validate_flow
from thinkgraph.flows.keys import CacheKeys
from thinkgraph.flows.results import to_json_value
from thinkgraph.server.studio.events import EventQueue
from thinkgraph.server.studio.runner import Run
from thinkgraph.server.studio.state import StudioDependency

router = APIRouter()

_BLOCK_FIELDS = ("name", "title", "group", "help", "extra", "unavailable")
FlowBody = Annotated[dict[str, Any], Body(embed=True)]


@router.get("/blocks")
async def list_blocks(studio: StudioDependency) -> dict[str, Any]:
    """Return every block's description, and the errors from loading the user's blocks."""
    await studio.reload_changed_blocks()
    registry = studio.registry
    return {
        "blocks": list(map(_serialize_block, registry.list_in_palette_order())),
        "errors": registry.errors,
    }


@router.get("/extras")
async def list_extras(studio: StudioDependency) -> dict[str, Any]:
    """Return each extra's install command, state and latest installer output."""
    return {"extras": studio.installer.describe_extras()}


@router.post("/extras/{name}/install")
async def install_extra(studio: StudioDependency, name: str) -> dict[str, str]:
    """Start installing an extra into the studio's environment: 404 if there is no such extra."""
    studio.installer.submit(name)
    return {"name": name}


@router.post("/status")
def get_flow_status(studio: StudioDependency, flow: FlowBody) -> dict[str, Any]:
    """Return the flow's problems, and each node's cache key and cached result. Nothing runs."""
    plan = studio.create_plan(flow)
    keys = CacheKeys(plan)
    nodes = {
        node: {
            "key": (key := keys.by_node.get(node)),
            "result": key and studio.cache.get_result(key),
        }
        for node in plan.parents
    }
    return {"problems": list(map(asdict, plan.problems + keys.problems)), "nodes": nodes}


@router.post("/runs")
async def start_run(
    studio: StudioDependency,
    flow: FlowBody,
    name: Annotated[str, Body(max_length=255)] = "",
    targets: Annotated[list[str] | None, Body()] = None,
) -> dict[str, str]:
    """Queue a run of `targets` or all nodes, and return its id: 429 if the queue is full."""
    await studio.reload_changed_blocks()
    plan = await asyncio.to_thread(studio.create_plan, flow)
    keys = await asyncio.to_thread(CacheKeys, plan)
    nodes = plan.find_ancestors(plan.parents if targets is None else targets)
    run = Run(name, validate_flow(flow), targets, {node: keys.by_node.get(node) for node in nodes})
    studio.runner.submit(run)
    return {"run": run.id}


@router.post("/runs/dequeue")
async def dequeue_runs(
    studio: StudioDependency, name: Annotated[str, Body(embed=True, max_length=255)]
) -> dict[str, str]:
    """Stop the runs of the flow `name` that have not started."""
    studio.runner.dequeue(name)
    return {"name": name}


@router.post("/runs/{run}/stop")
async def stop_run(studio: StudioDependency, run: str) -> dict[str, str]:
    """Stop a queued or running run. Any other id is ignored."""
    studio.runner.stop(run)
    return {"run": run}


@router.post("/export", response_class=PlainTextResponse)
def export_flow(studio: StudioDependency, flow: FlowBody) -> str:
    """Return the flow as a Python script: 422 if the flow has problems."""
    return export_script(
        studio.create_plan(flow), studio.workspace.directory, studio.registry.user_modules
    )


@router.websocket("/events")
async def stream_events(studio: StudioDependency, socket: WebSocket) -> None:
    """Send the latest run's events, then each new event, until the client disconnects."""
    with studio.events.subscribe() as queue:
        await socket.accept()
        sender = asyncio.create_task(_send_events(queue, socket))
        try:
            while (await socket.receive())["type"] != "websocket.disconnect":
                pass
        finally:
            sender.cancel()


async def _send_events(queue: EventQueue, socket: WebSocket) -> None:
    with suppress(WebSocketDisconnect, RuntimeError):
        while text := await queue.get():
            await socket.send_text(text)
        await socket.close()


def _serialize_block(block: Block) -> dict[str, Any]:
    parts = {
        name: [to_json_value(vars(part)) for part in getattr(block, name).values()]
        for name in ("inputs", "params", "outputs")
    }
    return parts | {name: getattr(block, name) for name in _BLOCK_FIELDS}
