"""The public functions: one final layout, or a layout frame by frame."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

import numpy as np

from thinkgraph.layout.errors import LayoutCancelled, LayoutError
from thinkgraph.layout.inputs import EdgeList, build_edge_list
from thinkgraph.layout.job import Job, start_job
from thinkgraph.layout.options import Options, require_integer, validate_options
from thinkgraph.layout.result import Layout


def force_layout(
    edges: Any,
    n: int | None = None,
    dim: int = 3,
    method: str = "auto",
    iterations: int | None = None,
    seed: int = 0,
    backend: str = "auto",
    *,
    weights: Any = None,
    start: Any = None,
    pinned: Any = None,
    progress: Callable[[int, int], object] | None = None,
    threads: int | None = None,
) -> Layout:
    """Find a position for each node of a network.

    Args:
        edges: An (m, 2) array or list of pairs, a SciPy sparse matrix, or a NetworkX or igraph
            graph. Direction is ignored.
        n: How many nodes there are, if some have a higher number than any in `edges`.
        dim: 2 or 3.
        method: "auto" preserves distances, "cluster" preserves neighbourhoods and separates
            communities, and "fr" is exact Fruchterman-Reingold.
        iterations: By default 80, or 300 for "cluster". Except with "fr", the default falls by up
            to half past 200,000 nodes.
        seed: The same input, seed and back end give the same positions.
        backend: "cuda", "cpu", "numpy", or "auto" for the fastest that works at this size.
        weights: A number for each edge, or the name of an edge attribute. Heavier edges are
            shorter. By default a graph's own "weight" or a matrix's values; False for none.
        start: An earlier `Layout`, `{node: point}`, or an array with NaN or masked rows for
            new nodes.
        pinned: The nodes that stay where `start` has them, as a list or a mask, or
            `{node: point}`.
        progress: Called as `progress(done, total)` between iterations. Return False to cancel.
        threads: The most threads to use, by default one for each core. The result is the same.

    Returns:
        The positions, with the back end that computed them and the reason for it.

    Raises:
        LayoutError: Bad input, a limit passed, or a back end that cannot run.
        LayoutCancelled: `progress` returned False.
    """
    graph = build_edge_list(edges, n, weights)
    options = validate_options(len(graph.nodes), dim, method, iterations, seed, backend, threads)
    if progress is not None and not callable(progress):
        raise LayoutError(f"progress must be a function of (done, total), not {progress!r:.80}")
    total = options.iterations
    with closing(_create_job(graph, start, pinned, options)) as job:
        if progress is None:
            job.advance(total)
            return job.read_frame()
        # An iteration of a small network takes less time than a report of it.
        for done in _list_checkpoints(
            total, every=1 if len(graph.nodes) >= 1000 else max(1, total // 10)
        ):
            job.advance(done)
            if (reply := progress(done, total)) is False or reply is np.False_:
                raise LayoutCancelled(f"cancelled after {done} of {total} iterations")
        return job.read_frame()


def layout_frames(
    edges: Any,
    n: int | None = None,
    dim: int = 3,
    method: str = "auto",
    iterations: int | None = None,
    seed: int = 0,
    backend: str = "auto",
    *,
    weights: Any = None,
    start: Any = None,
    pinned: Any = None,
    threads: int | None = None,
    every: int = 1,
) -> Generator[Layout, None, None]:
    """Compute a layout frame by frame. The other arguments are those of `force_layout`.

    Args:
        every: The number of iterations between two frames.

    Returns:
        A generator of the start and then each frame. The last is what `force_layout` returns.
        Close the generator to stop sooner.

    Raises:
        LayoutError: Bad input, a limit passed, or a back end that cannot run.
    """
    graph = build_edge_list(edges, n, weights)
    options = validate_options(len(graph.nodes), dim, method, iterations, seed, backend, threads)
    checkpoints = _list_checkpoints(options.iterations, require_integer("every", every, minimum=1))
    return _generate_frames(_create_job(graph, start, pinned, options), checkpoints)


def _generate_frames(job: Job, checkpoints: list[int]) -> Generator[Layout, None, None]:
    with closing(job):
        for done in checkpoints:
            job.advance(done)
            yield job.read_frame()


def _list_checkpoints(total: int, every: int) -> list[int]:
    return [*range(0, total, every), total]


def _create_job(graph: EdgeList, start: Any, pinned: Any, options: Options) -> Job:
    if start is None and pinned is None:
        return start_job(graph, options, None)
    from thinkgraph.layout.anchors import validate_anchors

    return start_job(graph, options, validate_anchors(start, pinned, graph.nodes, options.dim))
