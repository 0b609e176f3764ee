import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score
from threadpoolctl import threadpool_limits

from tests.blocks.listener import record_context
from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.clusters import dbscan, embedding, hierarchical, k_means, silhouette
from thinkgraph.blocks.catalog.learners import ridge
from thinkgraph.blocks.catalog.prediction import predict
from thinkgraph.blocks.catalog.samples import generate_blobs, generate_moons, sample_table
from thinkgraph.blocks.catalog.scoring import cross_validate, train
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.clustering import hierarchy, tsne

BLOBS = generate_blobs(300, columns=4, spread=0.5)
NOISE = Table(pl.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), schema=["a", "b", "y"]))
CLUSTERINGS = {"k_means": k_means, "dbscan": dbscan, "hierarchical": lambda t: hierarchical(t)[0]}


def compute_rand_index(table):
    return adjusted_rand_score(table.frame["class"].to_list(), table.frame["cluster"].to_list())


@pytest.mark.parametrize("name", CLUSTERINGS)
def test_separated_clusters_are_found_and_numbered_by_size(name):
    table = CLUSTERINGS[name](BLOBS.filter((pl.col("class") != "blob 1") | (pl.col("x1") > 1)))
    assert compute_rand_index(table) > 0.9
    sizes = table.frame.filter(pl.col("cluster") != "noise" if name == "dbscan" else True)
    sizes = sizes["cluster"].value_counts().sort("cluster")
    assert sizes["cluster"].to_list() == ["C1", "C2", "C3"]
    assert sizes["count"].is_sorted(descending=True)


def test_default_dbscan_radius_finds_non_convex_clusters():
    with record_context() as context:
        assert compute_rand_index(dbscan(generate_moons(noise=0.06))) > 0.9
    assert "Chose a radius" in context.notes


@pytest.mark.parametrize("name", CLUSTERINGS)
def test_missing_values_are_imputed_and_an_existing_cluster_column_is_kept(name):
    with record_context() as context:
        table = CLUSTERINGS[name](k_means(sample_table()))
    assert table.frame.columns[-2:] == ["cluster", "cluster_2"]
    assert not table.frame["cluster_2"].has_nulls()
    assert "imputed with the median" in context.notes


def test_standardising_prevents_a_large_scale_column_from_dominating():
    large_scale_noise = np.random.default_rng(0).normal(size=300) * 1e6
    table = Table(BLOBS.frame.with_columns(noise=large_scale_noise))
    assert (
        compute_rand_index(k_means(table))
        > 0.95
        > 0.1
        > compute_rand_index(k_means(table, standardise=False))
    )


def test_k_means_does_not_depend_on_the_threads():
    table, frames = generate_blobs(5_000, 8, 6, spread=6), []
    for thread_count in (1, 4):
        with threadpool_limits(thread_count), record_context(cores=thread_count):
            frames.append(k_means(table, 6).frame)
    assert frames[0].equals(frames[1])


def test_unsampled_rows_get_the_correct_hierarchical_cluster(monkeypatch):
    monkeypatch.setattr(hierarchy, "MAX_LINKAGE_ROWS", 40)
    with record_context() as context:
        assert compute_rand_index(hierarchical(BLOBS).table) == 1
    assert "sample of 40 rows" in context.notes


@pytest.mark.parametrize("method", ["pca", "tsne"])
def test_embedding_separates_clusters(method, monkeypatch):
    monkeypatch.setattr(tsne, "MAX_TSNE_ROWS", 100)
    assert silhouette(embedding(BLOBS, method), "class", ["map_x", "map_y"]).value > 0.7


def test_a_silhouette_is_measured_on_the_columns_that_were_clustered():
    table = embedding(k_means(NOISE, columns=["a", "b"], standardise=False))
    expected = silhouette_score(table.frame["a", "b"], table.frame["cluster"].to_physical())
    assert silhouette(table, standardise=False).value == pytest.approx(expected)


@pytest.mark.parametrize("cluster", [k_means, hierarchical])
def test_silhouette_uses_a_derived_column_and_not_its_sources(cluster):
    result = cluster(NOISE.with_columns(total=pl.col("a") + pl.col("b")), columns=["total"])
    table = result if isinstance(result, Table) else result.table
    assert silhouette(table).value == silhouette(table, columns=["total"]).value


def test_silhouette_does_not_depend_on_the_origin():
    shifted = Table(BLOBS.frame.with_columns(pl.col("x1") + 1.7e9))
    expected = silhouette(BLOBS, "class", standardise=False).value
    assert silhouette(shifted, "class", standardise=False).value == pytest.approx(expected)


def test_silhouette_excludes_noise():
    table = dbscan(Table(pl.DataFrame({"x": [0.0, 0.1, 0.2, 5, 5.1, 5.2, 2.5]})), 0.2, 2)
    assert silhouette(table).value > 0.95


@pytest.mark.parametrize("step", [lambda t: k_means(t, 12), embedding], ids=["k_means", "pca"])
def test_the_target_does_not_leak_through_a_step_over_all_columns(step):
    assert cross_validate(step(NOISE), ridge(), "y").summary()["r2"] < 0.05


def test_a_model_gives_raw_rows_their_cluster():
    table = Table(BLOBS.frame.select("x1", "x2", y=(pl.col("class") == "blob 2") * 10.5))
    model = train(k_means(table), ridge(), "y", task="regression")
    predicted = predict(model, Table(table.frame.drop("y"))).frame["prediction"]
    assert "cluster" in model.matrix.columns
    assert (predicted - table.frame["y"]).abs().mean() < 0.5


@pytest.mark.parametrize("name", ["dbscan", "hierarchical"])
def test_scoring_refuses_clusters_that_cannot_be_refitted(name):
    with pytest.raises(BlockError, match=f'{name}|"cluster"'):
        cross_validate(CLUSTERINGS[name](NOISE), ridge(), "y")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: k_means(Table(pl.DataFrame({"x": [1.5, 2.5] * 9}))), "has 2 distinct rows"),
        (lambda: k_means(BLOBS, columns=["X1"]), 'Did you mean "x1"'),
        (lambda: k_means(Table(BLOBS.frame["class",])), "no number column"),
        (lambda: dbscan(Table(BLOBS.frame.head(1))), "at least 2"),
        (lambda: dbscan(BLOBS, min_rows=301), "has 300 rows"),
        (lambda: hierarchical(BLOBS, 301), "has 300 rows"),
        (lambda: embedding(BLOBS, dimensions=3, columns=["x1", "x2"]), "3 dimensions"),
        (lambda: silhouette(BLOBS), 'no column "cluster"'),
        (lambda: silhouette(dbscan(BLOBS, 100)), "at least 2 clusters"),
    ],
)
def test_invalid_input_raises_block_error(call, message):
    with pytest.raises(BlockError, match=message):
        call()
