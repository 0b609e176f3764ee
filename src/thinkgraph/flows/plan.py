"""Validate a flow before anything runs, and resolve it into steps."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from thinkgraph.blocks.errors import BlockError, format_suggestion
from thinkgraph.blocks.params import Param
from thinkgraph.blocks.spec import Block, Port, get_default_port_name
from thinkgraph.flows.format import NODE_FIELDS, Flow, FlowNode, Problem
from thinkgraph.flows.path_policy import PathPolicy, get_file_identity

# Hints and cycles each cost a pass over the flow, so their number is limited.
_MAX_HINTS = 50
_MAX_CYCLES = 20


class Wire(NamedTuple):
    """The output that an input is connected to."""

    node: str
    port: str


@dataclass
class Step:
    """A node with its params validated, its paths resolved and bypassed nodes wired around."""

    id: str
    block: Block
    params: dict[str, Any] = field(default_factory=dict)
    """Only the params that the flow sets, and default paths."""
    wires: dict[str, list[Wire]] = field(default_factory=dict)

    @property
    def parents(self) -> list[str]:
        """The distinct nodes that its wires come from."""
        return list(dict.fromkeys(wire.node for wires in self.wires.values() for wire in wires))

    def get_paths(self, kind: str) -> dict[str, Path]:
        """Return its files by param, for the `kind` "read_path" or "write_path"."""
        given = ((name, path) for name, path in self.params.items() if path is not None)
        return {name: path for name, path in given if self.block.params[name].kind == kind}


@dataclass
class Plan:
    """The runnable steps in topological order, and the problems of the other nodes."""

    steps: dict[str, Step]
    problems: list[Problem]
    parents: dict[str, list[str]]
    """The parents of every node, in the flow's order."""
    directory: Path
    """The resolved directory that the flow's paths are relative to."""

    def find_sinks(self) -> list[str]:
        """Return the steps that no other step depends on, in the flow's order."""
        consumed = {parent for step in self.steps.values() for parent in step.parents}
        return [node for node in self.parents if node in self.steps and node not in consumed]

    def find_ancestors(self, targets: Iterable[str]) -> list[str]:
        """Return `targets` and their ancestors, in the flow's order."""
        visited, stack = set(), list(targets)
        while stack:
            if (node := stack.pop()) not in visited:
                visited.add(node)
                stack += self.parents.get(node, [])
        return [node for node in self.parents if node in visited]


def plan_flow(flow: Flow, blocks: Mapping[str, Block], policy: PathPolicy) -> Plan:
    """Validate a flow, collecting all its problems, and resolve its valid nodes into steps.

    Args:
        flow: A flow that passed `validate_flow`.
        blocks: The available blocks, by name.
        policy: Resolves and restricts the flow's paths.

    Returns:
        The plan. A node with a problem has no step, nor have its descendants.
    """
    return _Planner(flow, blocks, policy).build_plan()


class _Planner:
    def __init__(self, flow: Flow, blocks: Mapping[str, Block], policy: PathPolicy) -> None:
        self.nodes = {node["id"]: node for node in flow["nodes"]}
        self.blocks = blocks
        self.policy = policy
        self.problems: list[Problem] = []
        self.steps: dict[str, Step] = {}
        self.bypass_sources: dict[Wire, Wire | None] = {}

    def build_plan(self) -> Plan:
        parents = {name: self._list_parents(node) for name, node in self.nodes.items()}
        order = self._sort_nodes(parents)
        for name in order:
            self._add_node(self.nodes[name])
        self._check_file_conflicts()
        invalid_nodes = {problem.node for problem in self.problems}
        valid_steps: dict[str, Step] = {}
        for name, step in self.steps.items():
            if name not in invalid_nodes and all(parent in valid_steps for parent in step.parents):
                valid_steps[name] = step
        position = {name: index for index, name in enumerate(self.nodes)}
        self.problems.sort(key=lambda problem: position[problem.node or ""])
        if implicit := _find_implicit_models(valid_steps):
            for name, wire in implicit.items():
                valid_steps[name].wires["model"] = [wire]
                parents[name].append(wire.node)
            sorter = TopologicalSorter({name: step.parents for name, step in valid_steps.items()})
            valid_steps = {name: valid_steps[name] for name in sorter.static_order()}
        return Plan(valid_steps, self.problems, parents, self.policy.directory.resolve())

    def _list_parents(self, node: FlowNode) -> list[str]:
        wires = (wire for given in node.get("inputs", {}).values() for wire in _parse_wires(given))
        return [wire.node for wire in wires if wire.node in self.nodes]

    def _sort_nodes(self, parents: dict[str, list[str]]) -> list[str]:
        parents = dict(parents)
        for _ in range(_MAX_CYCLES):
            try:
                return list(TopologicalSorter(parents).static_order())
            except CycleError as error:
                cycle = error.args[1]
                self._add_problem(cycle[0], f"the wires form a cycle: {' → '.join(cycle)}.")
                parents[cycle[0]] = []
        return list(parents)

    def _add_node(self, node: FlowNode) -> None:
        name, block = node["id"], self.blocks.get(node["block"])
        for unknown in sorted(node.keys() - NODE_FIELDS):
            if hint := self._format_hint(unknown, NODE_FIELDS):
                self._add_problem(name, f'a node has no field "{unknown}".{hint}')
        if block is None:
            hint = self._format_hint(node["block"], self.blocks)
            hint = hint or " If it is yours, add --blocks FILE."
            return self._add_problem(name, f'there is no block "{node["block"]}".{hint}')
        wires = self._validate_inputs(node, block)
        if node.get("bypass"):
            for output in block.outputs.values():
                ports = (port for port in wires if block.inputs[port].type == output.type)
                candidates = (wire for port in ports for wire in wires[port])
                self.bypass_sources[Wire(name, output.name)] = next(candidates, None)
            return None
        if reason := block.unavailable:
            self._add_problem(name, reason)
        self.steps[name] = Step(name, block, self._validate_params(node, block, wires), wires)
        return None

    def _validate_params(
        self, node: FlowNode, block: Block, wired: Container[str]
    ) -> dict[str, Any]:
        name, given, validated = node["id"], node.get("params", {}), {}
        for unknown in (param for param in given if param not in block.params):
            hint = self._format_hint(unknown, block.params) or _format_names("params", block.params)
            self._add_problem(name, f'{block.name} has no param "{unknown}".{hint}', param=unknown)
        for param in (param for param in block.params.values() if param.name not in wired):
            try:
                if param.name in given:
                    validated[param.name] = self._validate_param(name, param, given[param.name])
                elif param.required:
                    raise BlockError(f'"{param.name}" needs a value.')
                elif param.kind.endswith("_path") and param.default is not None:
                    validated[param.name] = self._validate_param(name, param, str(param.default))
            except BlockError as error:
                self._add_problem(name, str(error), param=param.name)
        return validated

    def _validate_param(self, node: str, param: Param, given: Any) -> Any:
        value = param.validate_value(given)
        if value is not None and param.kind == "read_path":
            return self.policy.resolve_read_path(node, param.name, value)
        if value is not None and param.kind == "write_path":
            return self.policy.resolve_write_path(node, param.name, value)
        return value

    def _validate_inputs(self, node: FlowNode, block: Block) -> dict[str, list[Wire]]:
        name, given, wired = node["id"], node.get("inputs", {}), {}
        for unknown in (port for port in given if port not in block.inputs):
            hint = self._format_hint(unknown, block.inputs) or _format_names("inputs", block.inputs)
            self._add_problem(name, f'{block.name} has no input "{unknown}".{hint}', port=unknown)
        for port in block.inputs.values():
            declared, prefix = _parse_wires(given.get(port.name, [])), f'the input "{port.name}"'
            try:
                if len(declared) > 1 and not port.many:
                    raise BlockError(f"{prefix} takes one wire, not {len(declared)}.")
                if sources := list(filter(None, (self._resolve_wire(w, port) for w in declared))):
                    wired[port.name] = sources
                elif port.required and not node.get("bypass"):
                    if not declared:
                        raise BlockError(f"{prefix} is not wired.")
                    raise BlockError(
                        f'{prefix} comes from "{declared[0].node}", which is bypassed.'
                    )
            except BlockError as error:
                self._add_problem(name, str(error), port=port.name)
        return wired

    def _resolve_wire(self, wire: Wire, port: Port) -> Wire | None:
        prefix = f'the input "{port.name}" comes from'
        if wire.port in self.nodes and not wire.node:
            example = f"{wire.port}.{get_default_port_name(port.type)}"
            raise BlockError(f'{prefix} "{wire.port}". Name its output too, as in "{example}".')
        if wire.node not in self.nodes:
            missing = wire.node or wire.port
            hint = self._format_hint(missing, self.nodes)
            raise BlockError(f'{prefix} "{missing}", but there is no such node.{hint}')
        block = self.blocks.get(self.nodes[wire.node]["block"])
        if block is None:
            return wire
        if wire.port not in block.outputs:
            hint = self._format_hint(wire.port, block.outputs)
            hint = hint or _format_names("outputs", block.outputs)
            raise BlockError(f'{prefix} "{wire.node}", which has no output "{wire.port}".{hint}')
        if (source_type := block.outputs[wire.port].type) != port.type:
            raise BlockError(
                f'the input "{port.name}" takes the type {port.type}, '
                f'but "{wire.node}.{wire.port}" has the type {source_type}.'
            )
        return self.bypass_sources.get(wire, wire)

    def _check_file_conflicts(self) -> None:
        steps = self.steps.values()
        usages = {
            get_file_identity(path): f'"{step.id}" reads'
            for step in steps
            for path in step.get_paths("read_path").values()
        }
        for step in steps:
            for param, path in step.get_paths("write_path").items():
                if usage := usages.get(get_file_identity(path)):
                    message = (
                        f'this would overwrite "{path.name}", which {usage}. Use another name.'
                    )
                    self._add_problem(step.id, message, param=param)
                usages.setdefault(get_file_identity(path), f'"{step.id}" writes')

    def _format_hint(self, given: str, known: Iterable[str]) -> str:
        return format_suggestion(given[:100], known) if len(self.problems) < _MAX_HINTS else ""

    def _add_problem(self, node: str, message: str, **location: str) -> None:
        self.problems.append(Problem(node, message, **location))


def _find_implicit_models(steps: dict[str, Step]) -> dict[str, Wire]:
    """Find each `read_table` whose rows go only to one model, and so are parsed by its rules.

    The extra wire cannot form a cycle: each path from the reader leads to a child of that model.
    """
    # For each step, the models that its table reaches. None stands for any other use.
    destinations: dict[str, set[Wire | None]] = defaultdict(set)
    implicit = {}
    for step in reversed(steps.values()):
        reached: set[Wire | None] = destinations.get(step.id, {None})
        can_take_model = step.block.name == "read_table" and "model" not in step.wires
        if can_take_model and len(reached) == 1 and (wire := next(iter(reached))):
            implicit[step.id] = wire
        if step.block.name in ("predict", "evaluate"):
            reached = {*step.wires["model"]}
        elif step.wires.keys() != {"table"} or step.block.outputs.keys() != {"table"}:
            reached = {None}
        for port, wires in step.wires.items():
            for wire in wires:
                destinations[wire.node] |= reached if port == "table" else {None}
    return implicit


def _parse_wires(given: str | list[str]) -> list[Wire]:
    texts = [given] if isinstance(given, str) else given
    return [Wire(*text.rpartition(".")[::2]) for text in texts]


def _format_names(noun: str, names: Iterable[str]) -> str:
    return f" Its {noun} are: {', '.join(names)}." if names else f" It has no {noun}."
