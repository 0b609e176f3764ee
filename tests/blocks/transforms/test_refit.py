import numpy as np
import polars as pl
import pytest
from sklearn.preprocessing import QuantileTransformer

from tests.blocks.listener import record_context
from tests.blocks.models.synthetic_data import build_customer_table, build_noise_table
from thinkgraph.blocks import BlockError, Table, Transformer, block
from thinkgraph.blocks.catalog.learners import logistic_regression, ridge
from thinkgraph.blocks.catalog.prediction import predict
from thinkgraph.blocks.catalog.preparation import encode, impute, pca, scale, select_features
from thinkgraph.blocks.catalog.scoring import cross_validate, evaluate, split, train
from thinkgraph.blocks.transforms.base import DropColumns, KeepColumns, RenameColumns
from thinkgraph.blocks.transforms.reshaping import (
    build_joined_table,
    build_reshaped_table,
    build_stacked_table,
)
from thinkgraph.blocks.transforms.tabular.formula_transform import apply_formula


def score_table(table, target="value", **params):
    return cross_validate(table, ridge(), target, folds=2, **params)


def test_predictions_are_in_the_targets_own_units():
    table = build_customer_table("value")
    model = train(pca(scale(impute(table)), components=3), ridge(), "value")
    assert predict(model, table).frame["prediction"].mean() == pytest.approx(
        table.frame["value"].mean()
    )


def test_an_encoded_column_can_still_be_the_target():
    encoded = encode(build_customer_table("tier"))
    assert "tier" not in encoded.frame.columns
    assert encoded.summary()["consumed"] == ["plan", "tier"]
    model = train(select_features(encoded, "tier", 4), logistic_regression(), "tier")
    assert model.classes == ("low", "mid", "top")
    assert "tier" not in model.inputs


def test_missing_targets_are_not_imputed():
    frame = build_customer_table("value").frame
    frame = frame.with_columns(frame["value"].scatter([1, 2, 3], None))
    assert len(score_table(impute(Table(frame))).y) == 297


def test_the_target_and_ignored_columns_are_withheld_under_their_earlier_names():
    table = scale(build_customer_table("value")).apply_step(
        RenameColumns({"value": "worth", "age": "years"})
    )
    model = train(pca(table), ridge(), "worth", ignore=["years"])
    assert not {"value", "age"} & model.inputs.keys()
    assert model.baseline_prediction[0] > 4000


def test_steps_learn_from_training_rows_alone():
    rows, _ = split(scale(build_customer_table("value"), ["age"]))
    (step,) = train(rows, ridge(), "value").steps
    assert step.offset_and_scale["age"][0] == pytest.approx(rows.raw["age"].mean(), abs=1e-9)


@pytest.mark.parametrize(
    "formula", ["value * 2", "value", "age + value", "avg(value) over (partition by plan)"]
)
@pytest.mark.parametrize("after", [lambda table: table, scale, pca])
def test_a_feature_computed_from_the_target_is_refused_by_name(formula, after):
    table = after(apply_formula(build_customer_table("value"), "hint", formula))
    with pytest.raises(BlockError, match='"hint" is computed from the target "value"'):
        score_table(table)
    assert score_table(table, ignore=["hint"]).metrics["r2"] < 0.99


def test_a_feature_computed_from_the_encoded_target_is_refused():
    table = apply_formula(encode(build_customer_table("tier")), "hint", '"tier=top" * 2')
    with pytest.raises(BlockError, match='"hint" uses "tier=top"'):
        train(table, logistic_regression(), "tier")


def test_the_source_of_a_computed_target_is_left_out():
    table = pca(apply_formula(build_customer_table("value"), "high", "value > 5000"), components=3)
    with record_context() as context:
        model = train(table, logistic_regression(), "high")
    assert "value" not in model.inputs
    assert 'Left out "value"' in context.notes
    assert evaluate(model, build_customer_table("value", seed=1)).metrics["accuracy"] > 0.8


@pytest.mark.parametrize("after", [lambda table: table, impute])
def test_a_target_computed_from_scaled_values_is_refused(after):
    table = after(apply_formula(scale(build_customer_table("value")), "high", "value > 0.5"))
    with pytest.raises(BlockError, match="Compute it before scale"):
        train(table, logistic_regression(), "high")


def test_a_target_computed_after_imputing_comes_from_its_raw_values():
    table = apply_formula(impute(build_customer_table("value")), "root", "sqrt(spend)")
    assert len(score_table(scale(table), "root").y) == table.raw["spend"].count()


def test_a_target_from_a_fitted_step_is_refused():
    with pytest.raises(BlockError, match='"pc1" comes from pca'):
        score_table(pca(build_customer_table("value")), "pc1")


def test_a_non_replayable_column_is_refused_until_ignored_or_dropped():
    table = build_customer_table("value").with_columns(running=pl.col("age").cum_sum())
    with pytest.raises(BlockError, match='made "running" from other rows'):
        score_table(pca(table))
    assert (
        score_table(table, ignore=["running"]).metrics
        == score_table(build_customer_table("value")).metrics
    )
    assert score_table(table.apply_step(DropColumns(("running",)))).metrics["r2"] > 0.8


def test_learning_before_a_reshape_is_refused_by_name():
    selected = select_features(build_noise_table(regression=True), "y", 5)
    with pytest.raises(BlockError, match="Wire select_features after stack"):
        score_table(build_stacked_table([selected], selected.frame), "y")


def test_a_mean_of_the_target_joined_back_is_refused():
    table = build_customer_table("value")
    means = table.frame.group_by("plan", maintain_order=True).agg(usual=pl.col("value").mean())
    grouped = build_reshaped_table(table, means, "group", {"plan": ["plan"], "usual": ["value"]})
    pairs = table.frame.with_row_index("left").join(means.with_row_index("right"), "plan")
    rows = (pairs["left"], pairs["right"])
    joined = build_joined_table(
        table, grouped, pairs.drop("left", "right"), rows, {"usual": "usual"}
    )
    with pytest.raises(BlockError, match='"usual" is computed from the target'):
        score_table(joined)


def test_a_filter_on_a_projection_of_the_target_is_refused():
    with pytest.raises(BlockError, match="Wire filter before pca"):
        score_table(
            pca(build_noise_table(columns=3, regression=True)).filter(pl.col("pc1") > 0), "y"
        )


def test_picking_among_selected_columns_is_refused():
    selected = select_features(build_noise_table(regression=True), "y", 10)
    with pytest.raises(BlockError, match="Pick columns before select_features"):
        score_table(selected.apply_step(KeepColumns(tuple(selected.frame.columns))), "y")


def test_steps_that_drop_rows_do_not_apply_at_prediction():
    model = train(build_customer_table("value").filter(pl.col("age") > 45), ridge(), "value")
    assert predict(model, build_customer_table("value", seed=1)).frame["prediction"].count() == 300


def test_a_new_table_from_a_users_block_is_refused_by_name():
    @block
    def best_columns(table: Table) -> Table:
        return Table(table.frame.select("x0", "x1", "y"))

    table = build_noise_table(regression=True)
    made = best_columns.block.call({"table": table})["table"]
    with pytest.raises(BlockError, match="best_columns made a new Table"):
        score_table(scale(made), "y")
    with pytest.raises(BlockError, match="best_columns made a new Table"):
        evaluate(train(Table(made.frame), ridge(), "y"), made)


def test_a_users_block_that_derives_its_table_is_replayed_and_refitted():
    @block
    def ranked(table: Table) -> Table:
        squared = table.with_columns(square=pl.col("age") ** 2)
        return squared.learn(Transformer(QuantileTransformer(n_quantiles=20)))

    rows, held_out = split(ranked.block.call({"table": build_customer_table("value")})["table"])
    model = train(rows, ridge(), "value")
    assert model.steps[1].inputs == ["age", "spend", "visits", "square"]
    assert evaluate(model, held_out).metrics["r2"] > 0.8
    np.testing.assert_array_equal(
        predict(model, held_out).frame["prediction"],
        predict(model, Table(held_out.raw.drop("value"))).frame["prediction"],
    )
