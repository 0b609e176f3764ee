import numpy as np
import polars as pl
import pytest

from tests.blocks.listener import record_context
from tests.blocks.models.synthetic_data import (
    LEARNER_TARGET_PAIRS,
    LEARNERS,
    build_customer_table,
    build_noise_table,
)
from thinkgraph.blocks import BlockError, Table
from thinkgraph.blocks.catalog import learners, preparation
from thinkgraph.blocks.catalog.files import read_table
from thinkgraph.blocks.catalog.model_io import save_onnx
from thinkgraph.blocks.catalog.scoring import train
from thinkgraph.blocks.transforms.base import RenameColumns
from thinkgraph.blocks.transforms.tabular.formula_transform import apply_formula

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def assert_same_in_onnx(model, frame, directory):
    path = save_onnx(model, directory / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    session, feeds = onnxruntime.InferenceSession(path), {}
    for graph_input in session.get_inputs():
        column, is_string = frame[graph_input.name], graph_input.type == "tensor(string)"
        column = column.cast(pl.String).fill_null("") if is_string else column.cast(pl.Float64)
        feeds[graph_input.name] = column.to_numpy()[:, None]
    actual, expected = session.run(None, feeds), model.compute_outputs(frame)
    np.testing.assert_allclose(actual[-1].ravel(), expected.ravel(), rtol=0, atol=1e-4)
    if model.classes:
        is_decisive = np.diff(np.sort(expected))[:, -1] > 1e-4
        assert (
            actual[0][is_decisive].tolist()
            == model.decode_outputs(expected).filter(is_decisive).to_list()
        )


def build_new_rows(target):
    frame = build_customer_table(target, 100, seed=1).frame
    return frame.with_columns(frame["plan"].scatter(0, "new"), frame["age"].scatter(1, None))


@pytest.mark.parametrize(("name", "target"), [*LEARNER_TARGET_PAIRS, ("baseline", "tier")])
def test_every_learner_predicts_the_same_from_raw_columns(tmp_path, name, target):
    model = train(build_customer_table(target), LEARNERS.get(name, learners.baseline()), target)
    assert_same_in_onnx(model, build_new_rows(target), tmp_path)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda t: preparation.pca(preparation.encode(preparation.scale(preparation.impute(t)))),
        lambda t: preparation.select_features(preparation.target_encode(t, "tier"), "tier", 4),
        lambda t: preparation.encode(t.apply_step(RenameColumns({"plan": "p"})), method="ordinal"),
    ],
)
def test_preparation_is_part_of_the_graph(tmp_path, prepare):
    model = train(prepare(build_customer_table("tier")), learners.logistic_regression(), "tier")
    assert_same_in_onnx(model, build_new_rows("tier"), tmp_path)


def test_a_formulas_result_becomes_an_input(tmp_path):
    table = preparation.scale(apply_formula(build_customer_table(), "square", "age * age"))
    model = train(table, learners.logistic_regression(), "left")
    with record_context() as listener:
        assert_same_in_onnx(
            model, build_new_rows("left").with_columns(square=pl.col("age") ** 2), tmp_path
        )
    assert 'does not compute "square"' in listener.notes


def test_a_step_that_onnx_cannot_express_is_named(tmp_path):
    model = train(
        preparation.tfidf(build_noise_table(columns=1)), learners.logistic_regression(), "y"
    )
    with pytest.raises(BlockError, match='cannot express the text features of "text"'):
        save_onnx(model, tmp_path / "model.onnx")


@pytest.mark.parametrize("prepare", [preparation.impute, preparation.encode])
def test_spellings_and_missing_markers_match_as_in_predict(tmp_path, prepare):
    plans = ["Month-to-month", "One year", "Été", "n/a"]
    training = {"plan": plans * 9, "gene": ["AA", "Aa", "BB"] * 12, "x": [1, 2, -999] * 12}
    pl.DataFrame({**training, "y": [1.5, 4, 9, 2] * 9}).write_csv(tmp_path / "a.csv")
    table = read_table(tmp_path / "a.csv", missing=["-999"])
    model = train(prepare(table), learners.ridge(), "y")
    plans = ["MONTH-TO-MONTH", "Month to Month.", " oNe year", "ÉTÉ", "été", "n/a", "other"]
    new = pl.DataFrame({"plan": plans, "gene": ["AA", "Aa", "aa", "bb", "BB.", "", "AA"], "x": 1})
    assert_same_in_onnx(model, new, tmp_path)
    assert_same_in_onnx(model, new.clear(), tmp_path)
    assert len(np.unique(model.compute_outputs(new.with_columns(gene=pl.lit("AA")).head(5)))) == 3


@pytest.mark.parametrize("name", ["random_forest", "gradient_boosting"])
def test_unix_times_keep_their_precision(tmp_path, name):
    times = 1.7e9 + np.arange(200) % 50
    frame = pl.DataFrame({"start": times, "end": times + 0.5})
    assert_same_in_onnx(train(Table(frame), LEARNERS[name], "end"), frame, tmp_path)
