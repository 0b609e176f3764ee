import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from thinkgraph.blocks.transforms.clustering.dbscan import compute_dbscan_labels


@given(
    seed=st.integers(0, 1_000),
    columns=st.sampled_from([1, 2, 8]),
    radius=st.floats(0.05, 2.5),
    min_rows=st.integers(1, 20),
    copies=st.sampled_from([1, 5, 15]),
)
def test_clusters_and_noise_match_scikit_learn(seed, columns, radius, min_rows, copies):
    rng = np.random.default_rng(seed)
    centres = rng.uniform(-2, 2, (20, columns)).repeat(15 // copies, axis=0)
    points = rng.normal(centres, 0.15).repeat(copies, axis=0)
    expected = DBSCAN(radius, min_samples=min_rows).fit(points)
    labels, core = compute_dbscan_labels(points, radius, min_rows), expected.core_sample_indices_
    assert ((labels < 0) == (expected.labels_ < 0)).all()
    assert adjusted_rand_score(labels[core], expected.labels_[core]) == 1
    # A row on the border of two clusters may join either: here, that of its nearest core row.
    if len(core):
        nearest = core[cdist(points, points[core]).argmin(axis=1)]
        assert (labels == labels[nearest])[labels >= 0].all()


def test_rows_exactly_a_radius_apart_are_neighbours():
    labels = compute_dbscan_labels(np.arange(50)[:, None] * 0.1, 0.1, 3)
    assert labels.min() == labels.max() >= 0


def test_memory_is_linear_for_a_radius_that_covers_all_rows():
    points = np.random.default_rng(0).normal(size=(30_000, 2))
    tracemalloc.start()
    labels = compute_dbscan_labels(points, 100.0, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (labels == 0).all()
    assert peak < 1_000 * len(points)
