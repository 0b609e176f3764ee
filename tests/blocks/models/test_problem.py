import polars as pl
import pytest

from tests.blocks.listener import record_context
from tests.blocks.models.synthetic_data import build_customer_table
from thinkgraph.blocks import BlockError, Table
from thinkgraph.blocks.catalog.learners import decision_tree, logistic_regression, ridge
from thinkgraph.blocks.catalog.scoring import cross_validate, train


def build_table(values):
    return Table(pl.DataFrame({"x": [float(n) for n in range(len(values))], "y": values}))


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["a", "b", "c"] * 9, "classification"),
        ([True, False] * 9, "classification"),
        ([-1.5, 7] * 9, "classification"),
        (list(range(20)) * 3, "classification"),
        ([0.0, 1.0, 2.0] * 9, "classification"),
        (list(range(21)) * 3, "regression"),
        ([3, 4, 5, 6] * 9, "regression"),
        ([0, 1, 3] * 9, "regression"),
    ],
)
def test_the_task_is_inferred_from_the_target_and_noted(values, task):
    with record_context() as context:
        model = train(build_table(pl.Series(values, strict=False)), decision_tree(), "y")
    assert model.summary()["task"] == task
    assert ("Classifying" if task == "classification" else "Regressing") in context.notes


def test_a_learner_with_one_task_decides_and_the_param_overrules_the_target():
    assert train(build_table([3, 4, 5] * 9), logistic_regression(), "y").classes == (3, 4, 5)
    assert train(build_table([0, 1] * 9), ridge(), "y").task == "regression"
    assert train(build_table([0, 1] * 9), decision_tree(), "y", task="regression").classes == ()


@pytest.mark.parametrize(
    ("learner", "params", "message"),
    [
        (ridge(), {"target": "Value"}, 'no column "Value" in the table. Did you mean "value"'),
        (ridge(), {"target": "value", "ignore": ["agee"]}, 'Did you mean "age"'),
        (ridge(), {"target": "plan"}, '"plan" holds text'),
        (ridge(), {"target": "joined"}, '"joined" holds dates'),
        (ridge(), {"target": "value", "task": "classification"}, "ridge does only regression"),
        (logistic_regression(), {"target": "value"}, "too many for classes"),
        (decision_tree(), {"target": "name"}, "Is it the right column"),
    ],
)
def test_an_unsuitable_target_raises_a_clear_error(learner, params, message):
    with pytest.raises(BlockError, match=message):
        train(build_customer_table("value"), learner, **params)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (build_table([1, 1, 1]), "only one value"),
        (build_table([None, None]), "no row has a value"),
        (Table(pl.DataFrame({"x": [1.0, 1e200], "y": [1, 2]})), '"x" has numbers beyond 1e38'),
        (Table(pl.DataFrame({"y": [1, 2]})), "no column is left"),
        (Table(pl.DataFrame({"x": [1, 1], "y": [1, 2]})), 'no column is left.*constant: "x"'),
    ],
)
def test_a_degenerate_table_raises_a_clear_error(table, message):
    with pytest.raises(BlockError, match=message):
        train(table, decision_tree(), "y")


def test_rows_with_no_target_a_rare_class_and_a_constant_column_are_handled_and_reported():
    frame = build_customer_table("tier").frame
    tier = frame["tier"].scatter([0, 1, 2], None).scatter(3, "odd")
    with record_context() as context:
        table = Table(frame.with_columns(tier, country=pl.lit("NZ"), one=1))
        scores = cross_validate(table, logistic_regression(), "tier")
    assert scores.summary()["rows"] == 297
    assert scores.metrics["accuracy"] > 0.75
    assert 'Left out 3 rows with no "tier"' in context.notes
    assert 'fewer than 5 rows: "odd"' in context.notes
    assert 'constant: "country", "one"' in context.notes


def test_a_fold_that_trains_on_one_class_still_scores():
    scores = cross_validate(build_table([0] * 9 + [1]), logistic_regression(), "y")
    assert scores.metrics["accuracy"] == 0.9
