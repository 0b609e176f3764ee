"""What a back end provides. The methods choose every parameter; a back end runs the stages."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from thinkgraph.layout.adjacency import Adjacency, Components
from thinkgraph.layout.arrays import Floats, Integers
from thinkgraph.layout.inputs import EdgeList

# What a spring method samples for each node in an iteration: nodes on each side of it along the
# curve, far nodes, and pivots.
NEAR_COUNT, FAR_COUNT, PIVOT_GROUP_SIZE = 16, 12, 16
MAX_NEAR_OFFSET = 128

# The columns of `SpringSystem.coefficients` and of `SpringSystem.schedule`.
PIVOT_STRENGTH, PIVOT_SOFTENING, FAR_STRENGTH, FAR_SOFTENING = range(4)
RATE, MOMENTUM, PIVOT_GAIN, FAR_GAIN = range(4)
NEAR_GAIN, NEAR_INNER_SOFTENING, NEAR_OUTER_SOFTENING, NEAR_SATURATION = range(4, 8)
EDGE_GAIN, LENGTH_GAIN, SHORT_EDGE_GAIN, SHORT_EDGE_DECAY = range(8, 12)

Simulation = Callable[[int, int], None]
"""Runs the iterations from `first` up to `last` on the points of its workspace."""


class Landmarks(NamedTuple):
    """A node's start is the sum of `basis * (hops ** 2 - means)` over its component's landmarks."""

    offsets: Integers
    """Component c has the landmarks from offsets[c] to offsets[c + 1]."""
    pivot_rows: Integers
    means: Floats
    basis: Floats
    """(landmarks, 3)."""


class FrSystem(NamedTuple):
    """Exact Fruchterman-Reingold. Node i moves at most extents[i] * cooling[t] in iteration t."""

    extents: Floats
    cooling: Floats


class SpringSystem(NamedTuple):
    """Springs along edges and to pivots, against near and far repulsion."""

    mobility: Floats | None
    """For each node, from 0 (pinned) to 1. None means 1."""
    pivots: Integers
    """(groups, PIVOT_GROUP_SIZE, components). Iteration t uses group t % groups."""
    coefficients: Floats
    """(components, 4)."""
    schedule: Floats
    """(iterations, 12)."""
    cell_transforms: Floats
    """(iterations, 3, 4): the affine map from a point to its cell."""
    stiffness_exponents: Floats
    """Of the lower degree at an edge, of the higher one, and of its weight."""
    near_offsets: Integers
    """(iterations, NEAR_COUNT), ascending: the distances along the curve to the near nodes."""
    near_weights: Floats
    """(NEAR_COUNT,): how many nodes each of those represents."""
    strides: Floats
    """(iterations, FAR_COUNT): node i is repelled by node i + int(stride * size), cyclically."""


class Workspace(Protocol):
    """One network and its points in a back end's memory.

    Points are (3, node_count), with z = 0 in two dimensions. Floats are float32 and integers are
    uint32. Only the methods named `read_` and `write_` move an array that grows with the network.
    """

    components: Components

    def read_adjacency(self) -> Adjacency: ...

    def read_points(self) -> Floats: ...

    def write_points(self, points: Floats) -> None: ...

    def read_positions(self, offsets: Floats, dim: int) -> Floats:
        """A row for each of the caller's nodes, moved by its column of `offsets`.

        `offsets` has three rows, and a column for each component and then each isolated node.
        """

    def compute_hops(self, pivots: Integers) -> None:
        """Keep (rows, node_count) distances, for rows of one pivot in each component."""

    def gather_hops(self, flat_indices: Integers) -> Integers: ...

    def project_landmarks(self, landmarks: Landmarks, noise_seed: int, dim: int) -> None:
        """Set the points by triangulation, plus noise that a node shares with its ancestors."""

    def randomize_points(self, extents: Floats, seed: int, dim: int) -> None:
        """Set each node's coordinates uniformly between plus and minus its extent."""

    def compute_centres(self) -> Floats:
        """(3, components) float64."""

    def compute_radii(self, centres: Floats) -> Floats: ...

    def translate_components(self, offsets: Floats) -> None: ...

    def start_fr(self, system: FrSystem) -> Simulation: ...

    def start_springs(self, system: SpringSystem) -> Simulation: ...

    def close(self) -> None: ...


class Backend(Protocol):
    def get_description(self) -> str:
        """What it runs on. Raises `BackendUnavailable` if it no longer can."""

    def open_workspace(self, edges: EdgeList, threads: int, may_decline: bool) -> Workspace:
        """With `may_decline`, raises `BackendUnavailable` for a shape that it is slow at."""
