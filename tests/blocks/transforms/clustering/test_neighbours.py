import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.blocks.listener import StoppedError, record_context
from thinkgraph.blocks import BlockError
from thinkgraph.blocks.transforms.clustering import neighbours
from thinkgraph.blocks.transforms.clustering.neighbours import find_nearest_neighbours


@pytest.mark.parametrize("columns", [2, 20])
@pytest.mark.parametrize("k", [1, 7])
def test_neighbours_are_exact_and_in_order(columns, k):
    rows, queries = np.random.default_rng(0).normal(1e6, 1, (2, 300, columns))
    distances, indices = find_nearest_neighbours(rows, queries, k)
    assert (indices == cdist(queries, rows).argsort()[:, :k]).all()
    assert distances == pytest.approx(np.sort(cdist(queries, rows))[:, :k])


def test_approximate_search_has_high_recall_and_adds_a_note(monkeypatch):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3_000, 5)) @ rng.normal(size=(5, 30))
    exact = find_nearest_neighbours(rows, rows, 6)[1]
    monkeypatch.setattr(neighbours, "MAX_EXACT_PAIRS", 0)
    with record_context() as context:
        approximate = find_nearest_neighbours(rows, rows, 6)[1]
    assert (approximate[:, :, None] == exact[:, None]).any(axis=1).mean() > 0.97
    assert "approximately" in context.notes


def test_duplicate_rows_do_not_make_the_search_quadratic(monkeypatch):
    pair_counts, search_exhaustively = [], neighbours._search_exhaustively

    def count_pairs(rows, queries, k):
        pair_counts.append(len(rows) * len(queries))
        return search_exhaustively(rows, queries, k)

    monkeypatch.setattr(neighbours, "_search_exhaustively", count_pairs)
    rows = np.random.default_rng(0).normal(size=(2, 10)).repeat(20_000, axis=0)
    assert find_nearest_neighbours(rows, rows, 3)[0].max() < 1e-6
    assert 0 < sum(pair_counts) < 10 * len(rows)


def test_neighbour_count_above_the_limit_raises():
    rows = np.zeros((200_000, 1))
    with pytest.raises(BlockError, match="exceed the limit"):
        find_nearest_neighbours(rows, rows, 1_000)


@pytest.mark.parametrize("columns", [2, 20])
def test_search_can_be_cancelled(columns):
    rows = np.zeros((100, columns))
    with pytest.raises(StoppedError), record_context(stop_after=1):
        find_nearest_neighbours(rows, rows, 2)
