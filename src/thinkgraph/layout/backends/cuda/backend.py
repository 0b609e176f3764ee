"""The `cuda` back end, which must agree with NumPy on small networks before it is used."""

from contextlib import closing

import numpy as np

from thinkgraph.layout.arrays import Floats, Integers
from thinkgraph.layout.backends import vectorized
from thinkgraph.layout.backends.cuda import abi
from thinkgraph.layout.backends.cuda.device import Device, build_unavailable_error
from thinkgraph.layout.backends.cuda.graph import HostSearch
from thinkgraph.layout.backends.cuda.workspace import CudaWorkspace
from thinkgraph.layout.backends.interface import Workspace
from thinkgraph.layout.errors import BackendUnavailable
from thinkgraph.layout.inputs import EdgeList
from thinkgraph.layout.methods import start_simulation
from thinkgraph.layout.options import Options


class CudaBackend:
    def __init__(self, device: Device, search_on_host: HostSearch) -> None:
        self.device, self._search_on_host = device, search_on_host

    def get_description(self) -> str:
        self.device.require_same_process()
        return self.device.description

    def open_workspace(self, edges: EdgeList, threads: int, may_decline: bool) -> CudaWorkspace:
        return CudaWorkspace(
            self.device, edges, _decline_chains if may_decline else self._search_on_host
        )


def _decline_chains(*_: Integers) -> tuple[Integers, Integers]:
    raise BackendUnavailable("cuda is slower on this network, whose paths are long and narrow")


def create_verified_backend(search_on_host: HostSearch) -> CudaBackend:
    """Lay out a network that launches every kernel, and compare each stage with NumPy's."""
    backend, edges = CudaBackend(Device(), search_on_host), _build_test_network()
    try:
        with (
            closing(vectorized.open_workspace(edges, threads=1, may_decline=False)) as reference,
            closing(backend.open_workspace(edges, threads=1, may_decline=False)) as workspace,
        ):
            _compare_workspaces(reference, workspace)
    except (ValueError, IndexError) as error:  # Wrong sizes from the device fail on the host.
        raise build_unavailable_error(f"it disagrees with the CPU ({error})") from error
    return backend


def _build_test_network() -> EdgeList:
    """A tree of more than one block with a hub, a triangle with a repeat, and an isolated node."""
    nodes = np.arange(1, size := abi.BLOCK_SIZE + 2 * abi.HUB_DEGREE + 5)
    parents = np.where(nodes <= 2 * abi.HUB_DEGREE, 0, nodes // 2)
    triangle = size + np.array([[0, 1], [1, 2], [2, 0], [1, 0], [2, 2]])
    pairs = size + 3 - np.vstack([np.column_stack([parents, nodes]), triangle])
    return EdgeList(range(size + 4), pairs, 1.0 + np.arange(len(pairs)) % 3)


def _compare_workspaces(reference: Workspace, workspace: Workspace) -> None:
    expected_graph, graph = reference.read_adjacency(), workspace.read_adjacency()
    for field in ("offsets", "neighbours", "order"):
        if not np.array_equal(getattr(graph, field), getattr(expected_graph, field)):
            raise ValueError(f"in the {field} of the graph")
    for method in ("auto", "fr"):
        (start, expected), (_, actual) = (
            _run_one_iteration(w, method) for w in (reference, workspace)
        )
        # Rounding may put a few nodes in another cell, where they have other near nodes.
        errors = np.sort(np.abs(actual - expected), axis=None)
        tolerance = 0.02 * np.abs(expected - start).mean()
        if not (np.isfinite(errors[-1]) and errors[len(errors) * 9 // 10] < tolerance):
            raise ValueError(f"in the positions of method {method}")


def _run_one_iteration(workspace: Workspace, method: str) -> tuple[Floats, Floats]:
    """The positions before and after it."""
    options = Options(dim=3, method=method, iterations=3, seed=0, backend="cuda", threads=1)
    simulation = start_simulation(workspace, options, None)
    offsets = np.arange(9, dtype=np.float32).reshape(3, 3)
    start = workspace.read_positions(offsets, options.dim)
    simulation(0, 1)
    return start, workspace.read_positions(offsets, options.dim)
