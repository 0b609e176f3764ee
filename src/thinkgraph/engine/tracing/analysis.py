"""What the edges of a plan imply."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from thinkgraph.engine.planning.plan import Plan
from thinkgraph.engine.planning.structure import Node


def compute_layers(plan: Plan) -> list[list[Node[Any]]]:
    """Return the nodes of `plan` by the length of the longest chain before them."""
    depths: dict[int, int] = {}
    layers: list[list[Node[Any]]] = []
    for index in plan.graph_order:
        depth = 1 + max([depths.get(i, -1) for i in plan.get_predecessors(index)], default=-1)
        depths[index] = depth
        if depth == len(layers):
            layers.append([])
        layers[depth].append(plan.nodes[index])
    return layers


class Topology(NamedTuple):
    """The names and edges of a plan, as plain data. A node is its position in the plan's order."""

    names: list[str]
    predecessors: list[list[int]]


def describe_topology(plan: Plan) -> Topology:
    """Return the nodes of `plan`, without its inputs, and the distinct edges between them."""
    positions = plan.positions
    predecessors = [
        [positions[other] for other in {*plan.get_predecessors(index)} if other in positions]
        for index in plan.order
    ]
    return Topology([plan.nodes[index].name for index in plan.order], predecessors)


def find_longest_path(plan: Plan, seconds: Mapping[Node[Any], float]) -> list[Node[Any]]:
    """Return the chain with the greatest total, among the nodes that are keys of `seconds`."""
    nodes = plan.nodes
    weights = {index: seconds[nodes[index]] for index in plan.order if nodes[index] in seconds}
    return [nodes[index] for index in find_longest_chain(weights, plan.get_predecessors)]


def find_longest_chain(
    weights: Mapping[int, float], get_predecessors: Callable[[int], Iterable[int]]
) -> list[int]:
    """Return the chain with the greatest total of `weights`, whose order is topological."""
    lengths: dict[int, float] = {}
    previous: dict[int, int | None] = {}
    for index, weight in weights.items():
        timed = [other for other in get_predecessors(index) if other in lengths]
        best = previous[index] = max(timed, key=lengths.__getitem__, default=None)
        lengths[index] = weight + (0 if best is None else lengths[best])
    path = []
    last = max(lengths, key=lengths.__getitem__, default=None)
    while last is not None:
        path.append(last)
        last = previous[last]
    return path[::-1]


def compute_width(plan: Plan) -> int:
    """Return the size of the largest set of nodes of which none waits for another.

    By Dilworth's theorem that is the fewest chains that cover all nodes: their number, less a
    maximum matching of nodes to descendants. As a flow, that needs no transitive closure.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_flow

    size, node_count = len(plan.nodes), len(plan.order)
    if not node_count:
        return 0
    source, sink = 2 * size, 2 * size + 1
    capacities = {}
    for index in plan.order:
        capacities[source, size + index] = capacities[index, sink] = 1
        capacities[index, size + index] = node_count
        for predecessor in plan.get_predecessors(index):
            capacities[size + predecessor, index] = node_count
    edges = list(capacities.values()), tuple(zip(*capacities, strict=True))
    network = csr_array(edges, shape=(sink + 1, sink + 1), dtype="int32")
    return node_count - int(maximum_flow(network, source, sink).flow_value)


def reduce_ordering_edges(plan: Plan) -> dict[int, list[int]]:
    """Return the ordering edges that no other edges imply, by the index of the later node.

    An `always` node does not pass on a failure, so no edge is implied through one or into one.
    """
    awaited = {index for after in plan.after.values() for index in after}
    bit_by_index = {index: bit for bit, index in enumerate(awaited)}
    use_counts = Counter(other for index in plan.order for other in plan.get_predecessors(index))
    ancestors: dict[int, int] = {}  # As bit sets, each dropped after its last use.
    reduced = {}
    for index in plan.order:
        predecessors, implied = plan.get_predecessors(index), 0
        for other in predecessors:
            implied |= ancestors.get(other, 0)
            use_counts[other] -= 1
            if not use_counts[other]:
                ancestors.pop(other, None)
        if is_cleanup := plan.specs[index].always:
            implied = 0
        after = set(plan.after.get(index, ())).difference(plan.sources[index])
        if kept := [other for other in sorted(after) if not implied >> bit_by_index[other] & 1]:
            reduced[index] = kept
        if use_counts[index] and not is_cleanup:
            for other in awaited.intersection(predecessors):
                implied |= 1 << bit_by_index[other]
            ancestors[index] = implied
    return reduced
