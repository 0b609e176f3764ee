"""The `cpu` back end: vectorized Numba kernels on a thread pool. Importing it loads them."""

import numba

from thinkgraph.layout.arrays import Integers
from thinkgraph.layout.backends.cpu import fr, search, sort, springs
from thinkgraph.layout.backends.cpu.search import search_from_roots
from thinkgraph.layout.backends.host import HostWorkspace
from thinkgraph.layout.backends.interface import FrSystem, Landmarks, Simulation, SpringSystem
from thinkgraph.layout.inputs import EdgeList
from thinkgraph.layout.options import count_usable_cores


def get_description() -> str:
    return f"Numba {numba.__version__} on {count_usable_cores()} cores"


def open_workspace(edges: EdgeList, threads: int, may_decline: bool) -> "CpuWorkspace":
    return CpuWorkspace(edges, threads)


class CpuWorkspace(HostWorkspace):
    search = staticmethod(search_from_roots)

    def sort_keys(self, keys: Integers, low_bit: int, high_bit: int) -> Integers:
        return sort.KeySorter(self.pool, len(keys)).sort(keys, low_bit, high_bit)

    def compute_hops(self, pivots: Integers) -> None:
        self.hops = search.compute_hops(self.graph, pivots, self.pool)

    def triangulate_points(self, landmarks: Landmarks) -> None:
        springs.triangulate_points(self, landmarks)

    def start_fr(self, system: FrSystem) -> Simulation:
        return fr.FrSimulation(self, system).advance

    def start_springs(self, system: SpringSystem) -> Simulation:
        return springs.SpringSimulation(self, system).advance
