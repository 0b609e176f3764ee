"""The `*.flow.json` file: its schema, parser and serializer."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

FORMAT = 1
FLOW_SUFFIX = ".flow.json"
MAX_FLOW_BYTES = 16 * 2**20
MAX_NODES = 10_000
MAX_DEPTH = 20
MAX_ID_LENGTH = 100

FLOW_FIELDS = ("format", "identity", "title", "description", "nodes", "notes", "groups")
NODE_FIELDS = ("id", "block", "params", "inputs", "bypass", "at", "identity")


class FlowNode(TypedDict):
    id: str
    block: str
    params: NotRequired[dict[str, Any]]
    inputs: NotRequired[dict[str, str | list[str]]]
    bypass: NotRequired[bool]
    at: NotRequired[list[float]]
    identity: NotRequired[str]
    """Recognizes the node after a rename. It defaults to `id`."""


class Flow(TypedDict):
    format: int
    identity: NotRequired[str]
    title: NotRequired[str]
    description: NotRequired[str]
    nodes: list[FlowNode]
    notes: NotRequired[list[dict[str, Any]]]
    groups: NotRequired[list[dict[str, Any]]]


@dataclass(frozen=True)
class Problem:
    """A validation error, with the node and the param or port that it concerns."""

    node: str | None
    message: str
    param: str | None = None
    port: str | None = None

    def __str__(self) -> str:
        return self.message if self.node is None else f"{self.node}: {self.message}"


class FlowError(ValueError):
    """A flow cannot be opened or run. `problems` lists every reason."""

    def __init__(self, *problems: Problem | str) -> None:
        self.problems = [p if isinstance(p, Problem) else Problem(None, p) for p in problems]
        super().__init__("\n".join(map(str, self.problems)))


def read_flow(path: Path) -> Flow:
    """Return the flow in the file `path`.

    Raises:
        FlowError: The file cannot be read, or is not a valid flow.
    """
    return parse_flow(read_flow_bytes(path), path.name)


def read_flow_bytes(path: Path) -> bytes:
    """Return the content of the flow file `path`.

    Raises:
        FlowError: The file cannot be read, or exceeds `MAX_FLOW_BYTES`.
    """
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FLOW_BYTES + 1)
    except OSError as error:
        raise FlowError(f"cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_FLOW_BYTES:
        raise FlowError(
            f"{path.name} exceeds the limit of {MAX_FLOW_BYTES // 2**20} MiB for a flow."
        )
    return content


def parse_flow(content: bytes, name: str) -> Flow:
    """Return the flow in the JSON `content`. `name` is the file's name, for error messages.

    Raises:
        FlowError: `content` is not JSON, or fails `validate_flow`.
    """
    try:
        return validate_flow(json.loads(content, object_pairs_hook=_reject_duplicate_keys))
    except json.JSONDecodeError as error:
        position = f"line {error.lineno}, column {error.colno}"
        raise FlowError(f"{name} is not valid JSON: {error.msg} ({position}).") from None
    except UnicodeDecodeError as error:
        raise FlowError(f"{name} is not UTF-8 text (byte {error.start}).") from None
    except RecursionError:
        raise FlowError(f"{name} is nested more than {MAX_DEPTH} deep.") from None
    except FlowError:
        raise
    except ValueError:
        raise FlowError(f"{name} contains a number that is too long.") from None


def validate_flow(data: Any) -> Flow:
    """Return `data` if it matches the schema. `plan_flow` checks its blocks, params and wires.

    Raises:
        FlowError: It violates the schema or a limit, or has a newer format.
    """
    if not isinstance(data, dict) or "format" not in data:
        raise FlowError(f'this is not a flow, which starts {{"format": {FORMAT}, "nodes": [….')
    if type(data["format"]) is not int or data["format"] < 1:
        actual = json.dumps(data["format"])[:40]
        raise FlowError(f'"format" must be the integer {FORMAT}, not {actual}.')
    if data["format"] > FORMAT:
        raise FlowError(
            f"this flow has format {data['format']}, from a newer thinkgraph. "
            f"This one reads format {FORMAT}: upgrade it to open the flow."
        )
    _check_values(data)
    if problems := list(_find_schema_problems(data)):
        raise FlowError(*problems)
    return cast(Flow, data)


def serialize_flow(flow: Flow) -> str:
    """Return `flow` as JSON with a stable key order and one line per node, for small diffs."""
    nodes = [_order_fields(dict(node), NODE_FIELDS) for node in flow["nodes"]]
    parts = []
    for name, value in _order_fields({**flow, "nodes": nodes}, FLOW_FIELDS).items():
        if isinstance(value, list) and value:
            rows = ",\n".join(f"    {_dump_json(row)}" for row in value)
            parts.append(f"  {_dump_json(name)}: [\n{rows}\n  ]")
        else:
            parts.append(f"  {_dump_json(name)}: {_dump_json(value)}")
    return "{\n" + ",\n".join(parts) + "\n}\n"


def _dump_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _order_fields(fields: dict[str, Any], field_order: tuple[str, ...]) -> dict[str, Any]:
    names = [name for name in field_order if name in fields] + sorted(fields.keys() - field_order)
    return {
        name: dict(sorted(fields[name].items())) if isinstance(fields[name], dict) else fields[name]
        for name in names
    }


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        duplicate = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise FlowError(f"{json.dumps(duplicate)} is given twice in one object.")
    return fields


def _check_values(data: Any) -> None:
    level = [data]
    for _ in range(MAX_DEPTH):
        members = (
            container.values() if isinstance(container, dict) else container for container in level
        )
        level = [member for group in members for member in group if isinstance(member, dict | list)]
    if level:
        raise FlowError(f"the flow is nested more than {MAX_DEPTH} deep.")
    try:
        _dump_json(data).encode()
    except ValueError:
        raise FlowError(
            "the flow contains NaN, an infinity or an unpaired Unicode surrogate."
        ) from None


def _find_schema_problems(flow: dict[str, Any]) -> Iterator[Problem]:
    for name in ("title", "description"):
        if not isinstance(flow.get(name, ""), str):
            yield Problem(None, f'"{name}" must be text.')
    if not _is_list_of(flow.get("notes", []), dict) or not all(
        map(_is_note, flow.get("notes", []))
    ):
        yield Problem(None, '"notes" must be a list of {"text": …, "at": [x, y]}.')
    if not _is_list_of(flow.get("groups", []), dict) or not all(
        map(_is_group, flow.get("groups", []))
    ):
        yield Problem(None, '"groups" must be a list of {"title": …, "nodes": [id, …]}.')
    nodes = flow.get("nodes")
    if not isinstance(nodes, list) or not _is_list_of(nodes, dict):
        yield Problem(None, '"nodes" must be a list of {"id": …, "block": …}.')
    elif len(nodes) > MAX_NODES:
        yield Problem(None, f"the flow has {len(nodes):,} nodes; the limit is {MAX_NODES:,}.")
    else:
        seen_ids: set[str] = set()
        for number, node in enumerate(nodes, 1):
            name = node.get("id")
            if not isinstance(name, str) or not 0 < len(name) <= MAX_ID_LENGTH:
                message = f'node {number} needs an "id" of 1 to {MAX_ID_LENGTH} characters.'
                yield Problem(None, message)
                continue
            if name in seen_ids:
                yield Problem(name, "an earlier node has the same id.")
            seen_ids.add(name)
            yield from (Problem(name, message) for message in _find_node_problems(node))


def _find_node_problems(node: dict[str, Any]) -> Iterator[str]:
    inputs = node.get("inputs", {})
    if not isinstance(node.get("block"), str):
        yield '"block" must be the name of a block.'
    if not isinstance(node.get("params", {}), dict):
        yield '"params" must be an object, such as {"seed": 1}.'
    if not isinstance(inputs, dict) or not all(
        isinstance(wires, str) or _is_list_of(wires, str) for wires in inputs.values()
    ):
        yield '"inputs" must be an object, such as {"table": "data.table"}.'
    if not isinstance(node.get("bypass", False), bool):
        yield '"bypass" must be true or false.'
    if not _is_point(node.get("at", [0, 0])):
        yield '"at" must be [x, y].'


def get_identity(item: Flow | FlowNode, default: str = "") -> str:
    """Return the identity of a flow or node, or `default` if it has none that is text."""
    identity = item.get("identity")
    return identity if isinstance(identity, str) else default


def _is_list_of(values: Any, *types: type) -> bool:
    return isinstance(values, list) and all(type(value) in types for value in values)


def _is_point(value: Any) -> bool:
    return _is_list_of(value, int, float) and len(value) == 2


def _is_note(note: dict[str, Any]) -> bool:
    points = note.get("at"), note.get("size", [0, 0])
    return isinstance(note.get("text"), str) and all(map(_is_point, points))


def _is_group(group: dict[str, Any]) -> bool:
    return isinstance(group.get("title"), str) and _is_list_of(group.get("nodes"), str)
