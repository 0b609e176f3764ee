import itertools
import random

import pytest

import thinkgraph as tg
from tests.engine.helpers import do_nothing


def create_random_graph(seed):
    """A graph, and the ancestors of each of its nodes."""
    rng, graph, ancestors = random.Random(seed), tg.Graph(), {}
    for _ in range(9):
        reads, after = ([node for node in ancestors if rng.random() < p] for p in (0.1, 0.25))
        node = graph.add(do_nothing, *reads, after=after)
        ancestors[node] = {item for index in reads + after for item in (index, *ancestors[index])}
    return graph, ancestors


def get_overlapping_pairs(graph):
    return {pair for pair in itertools.combinations(graph.nodes, 2) if graph.can_overlap(*pair)}


@pytest.mark.parametrize("seed", range(20))
def test_overlap_and_layers_follow_from_ancestry(seed):
    graph, ancestors = create_random_graph(seed)
    pairs = itertools.combinations(graph.nodes, 2)
    assert get_overlapping_pairs(graph) == {(a, b) for a, b in pairs if a not in ancestors[b]}
    depth = {node: number for number, layer in enumerate(graph.layers()) for node in layer}
    for node in graph.nodes:
        assert depth[node] == max((depth[item] + 1 for item in ancestors[node]), default=0)


@pytest.mark.parametrize("seed", range(20))
def test_maximum_parallelism_is_the_largest_set_that_can_all_overlap(seed):
    pytest.importorskip("scipy")
    graph, _ = create_random_graph(seed)
    pairs = get_overlapping_pairs(graph)
    subsets = (item for size in range(10) for item in itertools.combinations(graph.nodes, size))
    free = [item for item in subsets if pairs.issuperset(itertools.combinations(item, 2))]
    assert graph.max_parallelism() == max(map(len, free))


@pytest.mark.parametrize("seed", range(20))
def test_trim_keeps_only_the_ordering_edges_that_are_not_implied(seed):
    graph, ancestors = create_random_graph(seed)
    pairs = get_overlapping_pairs(graph)
    graph.trim()
    assert get_overlapping_pairs(graph) == pairs
    for line in graph.to_mermaid().splitlines():
        if "-.->" in line:
            start, end = (graph.nodes[int(name[1:])] for name in line.split()[::2])
            assert not any(start in ancestors[between] for between in ancestors[end])


def test_trimming_counts_what_it_removes(graph):
    first = graph.add(do_nothing)
    graph.add(do_nothing, graph.add(do_nothing, first, after=first), after=first)
    assert (graph.trim(), graph.trim()) == (2, 0)
