"""The service's OpenAPI description. For speed, `layout.request` validates requests instead."""

from thinkgraph.layout.limits import MAX_ITERATIONS
from thinkgraph.layout.options import METHODS
from thinkgraph.server.service import (
    GUARD_ERRORS,
    LIMIT_ERRORS,
    describe_error,
    describe_json,
    describe_object,
)

_ID = {"type": ["string", "number"], "description": 'Unique. 1 and "1" are different ids.'}
_NUMBER = {"type": "number"}
_PIN = {"type": ["number", "null"], "description": "fx, fy and fz pin the node."}
_WEIGHT = {"type": ["number", "null"], "minimum": 0, "description": "A heavier edge is shorter."}
_EDGES = {
    "type": "array",
    "items": {
        "anyOf": [
            describe_object(["source", "target"], source=_ID, target=_ID, weight=_WEIGHT),
            {"type": "array", "prefixItems": [_ID, _ID, _WEIGHT], "minItems": 2, "maxItems": 3},
        ]
    },
}
_NODE = {"anyOf": [describe_object(["id"], id=_ID, fx=_PIN, fy=_PIN, fz=_PIN), _ID]}
_REQUEST = describe_object(
    [],
    nodes={"type": "array", "items": _NODE, "description": "By default, those that edges name."},
    edges=_EDGES,
    links=_EDGES | {"description": "Another name for edges."},
    method={"enum": [*METHODS, None], "default": "fr"},
    dim={"enum": [2, 3, None], "default": 3},
    iterations={"type": ["integer", "null"], "minimum": 0, "maximum": MAX_ITERATIONS},
    seed={"type": ["integer", "null"], "minimum": 0, "default": 0},
    warm={"type": ["boolean", "null"], "description": "Start from the nodes' x, y and z."},
)
_EXAMPLE = {
    "nodes": [{"id": "a", "label": "A"}, {"id": "b"}],
    "edges": [{"source": "a", "target": "b"}],
    "iterations": 80,
}
_BACKEND = {"enum": ["cuda", "cpu", "numpy"]}
_RESPONSE = describe_object(
    ["nodes", "ms", "backend"],
    nodes={
        "type": "array",
        "items": describe_object(["id", "x", "y"], id=_ID, x=_NUMBER, y=_NUMBER, z=_NUMBER),
    },
    ms=_NUMBER | {"description": "How long the layout took when it was computed."},
    backend=_BACKEND,
)
_LAYOUT = {
    "summary": "Lay out a network",
    "operationId": "layout",
    "requestBody": {"required": True, **describe_json("A network.", _REQUEST, example=_EXAMPLE)},
    "responses": {
        "200": describe_json("The nodes, in order, with their fields and positions.", _RESPONSE),
        "400": describe_error("The request is not valid."),
        **GUARD_ERRORS,
        **LIMIT_ERRORS,
    },
}
_HEALTH = {
    "summary": "Get the back end in use",
    "operationId": "health",
    "responses": {
        "200": describe_json(
            "The back end in use, and why.",
            describe_object(
                ["layout_engine", "reason"], layout_engine=_BACKEND, reason={"type": "string"}
            ),
        ),
        **GUARD_ERRORS,
    },
}
PATHS = {"/layout": {"post": _LAYOUT}, "/health": {"get": _HEALTH}}
