"""TF-IDF features stay sparse from the step to the learner."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from tests.blocks.models.synthetic_data import ANY_TASK, CLASSIFIERS, REGRESSORS
from thinkgraph.blocks import BlockError, Table
from thinkgraph.blocks.catalog import layers
from thinkgraph.blocks.catalog.columns import choose_columns, formula
from thinkgraph.blocks.catalog.model_io import load_model, save_model
from thinkgraph.blocks.catalog.preparation import encode, impute, pca, scale, tfidf
from thinkgraph.blocks.catalog.scoring import cross_validate, evaluate, split, train
from thinkgraph.blocks.learners import trees
from thinkgraph.blocks.transforms.replay import plan_replay
from thinkgraph.blocks.transforms.tfidf import TfidfTransform

LEARNERS = CLASSIFIERS | REGRESSORS | ANY_TASK


def build_reviews(seed, row_count=200):
    random = np.random.default_rng(seed)
    words, stars = random.integers(20, size=(row_count, 5)), random.normal(size=row_count)
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    frame = pl.DataFrame(
        {
            "text": [None, "?", *texts[2:]],
            "stars": [*stars[:-1], None],
            "shop": pl.Series(["a", "b"] * (row_count // 2), dtype=pl.Categorical),
            "y": ((words < 3).any(axis=1) | (stars > 1)).astype(int),
        }
    )
    return Table(frame)


TRAINING, NEW = build_reviews(0), build_reviews(1).frame


def is_sparse(model):
    frame = plan_replay(model.matrix.columns, model.steps).compute_columns(NEW)
    return isinstance(model.matrix.encode(frame), csr_array)


def force_dense(table):
    return choose_columns(table, keep=list(table.kinds))


@pytest.mark.parametrize("name", LEARNERS)
def test_sparse_features_predict_as_dense_ones_do(tmp_path, name):
    model = train(tfidf(TRAINING, max_words=200), LEARNERS[name], "y")
    dense = train(force_dense(tfidf(TRAINING)), LEARNERS[name], "y")
    assert is_sparse(model)
    assert not is_sparse(dense)
    outputs = load_model(save_model(model, tmp_path / "a.model")).compute_outputs(NEW)
    # These depend on the order of features, or on their centring.
    tolerance = 0.15 if name in ("random_forest", "decision_tree", "neural_network") else 0.01
    assert np.abs(outputs - dense.compute_outputs(NEW)).mean() < tolerance


def test_a_sequential_network_learns_from_text_alone():
    pytest.importorskip("torch")
    learner = layers.sequential([layers.linear()], optimizer=layers.adam_optimizer(0.05), epochs=8)
    model = train(tfidf(TRAINING, max_words=200), learner, "y", ignore=["stars", "shop"])
    assert is_sparse(model)
    assert (model.compute_outputs(NEW).argmax(axis=1) == NEW["y"].to_numpy()).mean() > 0.8


@pytest.mark.parametrize(
    ("prepare", "ignore", "expected"),
    [
        (lambda table: scale(encode(impute(table))), [], True),
        (lambda table: choose_columns(formula(table, "stars * 2"), drop=["stars"]), [], True),
        (lambda table: formula(table, '"text:w1" * 2'), [], False),
        (lambda table: formula(table, "stars", "text"), [], False),
        (lambda table: choose_columns(table, drop=["text:w1"]), [], False),
        (lambda table: table, ["text:w1"], False),
        (pca, [], False),
    ],
)
def test_only_steps_that_use_word_columns_make_them_dense(prepare, ignore, expected):
    model = train(prepare(tfidf(TRAINING)), LEARNERS["ridge"], "y", ignore)
    assert is_sparse(model) == expected


def test_a_stored_sparse_matrix_with_an_index_out_of_bounds_is_refused(tmp_path):
    model = train(tfidf(TRAINING), LEARNERS["nearest_neighbours"], "y")
    points = model.predictor.points.copy()
    points.indices[0] = 10**6
    corrupt = replace(model, predictor=replace(model.predictor, points=points))
    with pytest.raises(BlockError, match="damaged"):
        load_model(save_model(corrupt, tmp_path / "a.model"))


def test_word_columns_are_computed_only_when_the_table_is_read(monkeypatch):
    row_counts, compute = [], TfidfTransform.compute

    def record_call(step, frame, outputs):
        row_counts.append(frame.height)
        return compute(step, frame, outputs)

    monkeypatch.setattr(TfidfTransform, "compute", record_call)
    table = pickle.loads(pickle.dumps(tfidf(TRAINING)))
    training, test = split(table, stratify="y")
    evaluate(train(training, LEARNERS["logistic_regression"], "y"), test)
    cross_validate(table, LEARNERS["logistic_regression"], "y", folds=2)
    assert (table.summary()["rows"], table.headline()) == (200, "200 rows × 23 columns")
    assert not any(row_counts)
    assert test.frame.columns == list(test.kinds)
    assert row_counts[-1] == test.raw.height


def test_trees_fit_a_matrix_that_is_too_large_to_densify(monkeypatch):
    monkeypatch.setattr(trees, "MAX_DENSE_CELLS", 1000)
    table = tfidf(formula(TRAINING, "stars + 1700000000", "stars"))
    model = train(table, LEARNERS["random_forest"], "y")
    assert (model.compute_outputs(NEW).argmax(axis=1) == NEW["y"].to_numpy()).mean() > 0.9
