"""One layout in progress: a workspace on a back end, its simulation, and its frames."""

from typing import TYPE_CHECKING

import numpy as np

from thinkgraph.layout.adjacency import Components
from thinkgraph.layout.arrays import Floats
from thinkgraph.layout.backends.choice import load_backend, rank_backends
from thinkgraph.layout.backends.interface import Workspace
from thinkgraph.layout.errors import BackendUnavailable, LayoutTooLarge
from thinkgraph.layout.inputs import EdgeList
from thinkgraph.layout.limits import MAX_FR_PAIRS
from thinkgraph.layout.methods import start_simulation
from thinkgraph.layout.options import Options
from thinkgraph.layout.packing import pack_components
from thinkgraph.layout.result import Layout

if TYPE_CHECKING:
    from thinkgraph.layout.anchors import Anchors

# Between components, in each method's own units: about the length of an edge.
_MARGINS = {"auto": 1.0, "cluster": 1.0, "fr": 1.5}


def start_job(edges: EdgeList, options: Options, anchors: "Anchors | None") -> "Job":
    """Start a job on the first back end that accepts it."""
    failures: list[str] = []
    # Exact `fr` is quadratic, so no shape of network outweighs a faster back end.
    may_decline = options.backend == "auto" and options.method != "fr"
    for name, reason in rank_backends(options, len(edges.nodes), len(edges.pairs)):
        try:
            workspace = load_backend(name).open_workspace(edges, options.threads, may_decline)
            try:
                reason = "; ".join([reason, *failures])
                return Job(edges, options._replace(backend=name), anchors, workspace, reason)
            except BaseException:
                workspace.close()
                raise
        except BackendUnavailable as error:
            failures.append(str(error))
    raise BackendUnavailable("; ".join(failures))


class Job:
    def __init__(
        self,
        edges: EdgeList,
        options: Options,
        anchors: "Anchors | None",
        workspace: Workspace,
        reason: str,
    ) -> None:
        _check_pair_count(workspace.components, options)
        self._edges, self._options, self._workspace, self._reason = (
            edges,
            options,
            workspace,
            reason,
        )
        self._completed_iterations = 0
        self._warm_start = None
        if anchors:
            from thinkgraph.layout.methods.warm_start import WarmStart

            self._warm_start = WarmStart(workspace, options, anchors)
        start = self._warm_start.start if self._warm_start else None
        has_edges = workspace.components.count > 0
        self._simulation = start_simulation(workspace, options, start) if has_edges else None

    def advance(self, last_iteration: int) -> None:
        if self._simulation:
            self._simulation(self._completed_iterations, last_iteration)
        self._completed_iterations = last_iteration

    def read_frame(self) -> Layout:
        edges, options = self._edges, self._options
        if not len(edges.nodes):
            positions: Floats = np.empty((0, options.dim), dtype=np.float32)
        elif self._warm_start:
            positions = self._warm_start.read_positions(_MARGINS[options.method])
        else:
            positions = self._workspace.read_positions(self._compute_offsets(), options.dim)
        return Layout(
            positions,
            edges.nodes,
            edges.pairs,
            options.method,
            self._completed_iterations,
            options.iterations,
            options.backend,
            self._reason,
        )

    def close(self) -> None:
        self._workspace.close()

    def _compute_offsets(self) -> Floats:
        """An isolated node feels no force: it is packed as a component of radius 0."""
        workspace, dim, count = self._workspace, self._options.dim, self._workspace.components.count
        centres = np.zeros((3, count + workspace.components.isolated_count))
        if count:
            centres[:, :count] = workspace.compute_centres()
        offsets = -centres.astype(np.float32)
        if centres.shape[1] > 1:
            radii = np.zeros(centres.shape[1])
            if count:
                radii[:count] = workspace.compute_radii(centres[:, :count])
            offsets[:dim] = pack_components(centres[:dim], radii, _MARGINS[self._options.method])
        return offsets


def _check_pair_count(components: Components, options: Options) -> None:
    sizes = components.sizes
    pairs, limit = int(sizes @ sizes) * options.iterations, MAX_FR_PAIRS[options.backend]
    if options.method == "fr" and pairs > limit:
        raise LayoutTooLarge(
            f"exact fr on {components.node_count:,} nodes for {options.iterations} iterations is "
            f"{pairs:.1e} pairs, past the limit of {limit:.0e} on {options.backend}: "
            'use method="auto", which takes time in proportion to the size'
        )
