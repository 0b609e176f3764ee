"""Load a flow file into a plan, with the user's own blocks and param overrides."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thinkgraph.blocks.errors import format_suggestion
from thinkgraph.blocks.registry import Registry, load_blocks
from thinkgraph.flows.format import Flow, FlowError, read_flow
from thinkgraph.flows.path_policy import PathPolicy
from thinkgraph.flows.plan import Plan, plan_flow


@dataclass(frozen=True)
class CommandLineValue:
    """A param's value as command-line text, which is parsed according to the param's kind."""

    text: str


def load_flow(
    path: Path, overrides: Mapping[str, Any], block_files: Iterable[Path]
) -> tuple[Plan, Registry]:
    """Read and plan a flow.

    Args:
        path: The flow file.
        overrides: Values that replace the flow's, by "node.param".
        block_files: Python files that define more blocks.

    Returns:
        The plan, whose `problems` the caller must check, and the blocks that were loaded.

    Raises:
        FlowError: The file is not a flow, a block file fails to load, or an override names an
            unknown node.
    """
    flow = read_flow(path)
    registry = load_blocks([*block_files], needed={node["block"] for node in flow["nodes"]})
    if registry.errors:
        raise FlowError(*registry.errors)
    overridden = frozenset(_apply_override(flow, registry, *item) for item in overrides.items())
    policy = PathPolicy(path.absolute().parent, flow_file=path, overridden=overridden)
    return plan_flow(flow, registry.blocks, policy), registry


def _apply_override(flow: Flow, registry: Registry, key: str, value: Any) -> tuple[str, str]:
    node_id, _, name = key.rpartition(".")
    nodes = {node["id"]: node for node in flow["nodes"]}
    if node_id not in nodes:
        hint = format_suggestion(node_id, nodes) if node_id else " Write it as NODE.PARAM."
        raise FlowError(f'cannot set "{key}": the flow has no node "{node_id}".{hint}')
    if isinstance(value, CommandLineValue):
        block = registry.blocks.get(nodes[node_id]["block"])
        param = block.params.get(name) if block else None
        value = param.parse_text(value.text) if param else value.text
    nodes[node_id].setdefault("params", {})[name] = str(value) if isinstance(value, Path) else value
    return node_id, name
