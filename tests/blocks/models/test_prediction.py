import polars as pl
import pytest

from tests.blocks.models.synthetic_data import LEARNERS, build_customer_table
from thinkgraph.blocks import BlockError, Table
from thinkgraph.blocks.catalog.diagnosis import permutation_importance
from thinkgraph.blocks.catalog.files import read_table
from thinkgraph.blocks.catalog.learners import gradient_boosting, logistic_regression
from thinkgraph.blocks.catalog.prediction import predict
from thinkgraph.blocks.catalog.preparation import encode, impute, scale
from thinkgraph.blocks.catalog.scoring import evaluate, train
from thinkgraph.blocks.transforms.base import RenameColumns
from thinkgraph.blocks.transforms.reshaping import build_stacked_table
from thinkgraph.blocks.transforms.tabular.formula_transform import apply_formula

NEW_ROWS = build_customer_table("tier", 40, seed=1).frame


def apply_steps(table):
    return encode(scale(impute(apply_formula(table, "age", "age * 12"))))


@pytest.fixture(scope="module")
def model():
    return train(apply_steps(build_customer_table("tier")), logistic_regression(), "tier")


def get_probabilities(model, table):
    return predict(model, table).frame["probability_top"].to_list()


def test_predictions_are_added_to_the_table(model):
    result = predict(model, Table(NEW_ROWS)).frame
    assert result.select(NEW_ROWS.columns).equals(NEW_ROWS)
    assert (result["prediction"] == result["tier"]).mean() > 0.7


def test_another_order_extra_columns_and_no_target_change_nothing(model):
    other = NEW_ROWS.drop("tier", "name").with_columns(extra=pl.lit("x"))
    assert get_probabilities(model, Table(other.select(other.columns[::-1]))) == get_probabilities(
        model, Table(NEW_ROWS)
    )


def test_the_same_steps_on_the_new_table_are_not_applied_twice(model):
    assert get_probabilities(model, apply_steps(Table(NEW_ROWS))) == get_probabilities(
        model, Table(NEW_ROWS)
    )
    assert get_probabilities(model, scale(Table(NEW_ROWS))) == get_probabilities(
        model, Table(NEW_ROWS)
    )


def test_a_new_tables_own_steps_apply_before_the_models(model):
    other = Table(NEW_ROWS.rename({"age": "Age"})).apply_step(RenameColumns({"Age": "age"}))
    assert get_probabilities(model, other) == get_probabilities(model, Table(NEW_ROWS))


def test_columns_of_another_kind_are_read_as_in_training(model):
    as_text = NEW_ROWS.cast(dict.fromkeys(["age", "visits", "member", "joined", "plan"], pl.String))
    assert get_probabilities(model, Table(as_text)) == get_probabilities(model, Table(NEW_ROWS))
    with pytest.raises(BlockError, match='"old" in row 1 of column "age" is not a number'):
        get_probabilities(model, Table(NEW_ROWS.with_columns(age=pl.lit("old"))))


@pytest.mark.parametrize("learner", [logistic_regression(), gradient_boosting(5)])
def test_unseen_categories_and_missing_features_work_without_the_input_check(learner):
    model = train(build_customer_table("tier"), learner, "tier")
    new = Table(NEW_ROWS.with_columns(plan=pl.lit("unheard of"), spend=None, joined=None))
    probabilities = predict(model, new, check_inputs=False).frame["probability_top"]
    assert probabilities.is_between(0, 1).all()


@pytest.mark.parametrize("labels", [("TRUE", "FALSE", "Maybe", "Soon"), ("1.50", "2.0", "A", "B")])
def test_a_category_is_recognised_in_a_file_that_was_read_as_another_kind(tmp_path, notes, labels):
    rows = [f"{label},{index}" for index, label in enumerate(labels)]
    (tmp_path / "old.csv").write_text("\n".join(["answer,y", *rows * 9]))
    (tmp_path / "new.csv").write_text("\n".join(["answer,y", *rows[:2]]))
    model = train(read_table(tmp_path / "old.csv"), logistic_regression(), "y")
    new = read_table(tmp_path / "new.csv")
    assert new.kinds["answer"] != "category"
    assert predict(model, new).frame["prediction"].to_list() == [0, 1]
    predict(model, Table(pl.DataFrame({"answer": ["Never"]})))
    assert [n for n in notes if "lacked" in n] == [
        '"answer" has values that training lacked: "Never".'
    ]


def test_a_missing_column_is_named(model):
    with pytest.raises(BlockError, match=r'needs the column "spend".*Did you mean "spent"'):
        predict(model, Table(NEW_ROWS.rename({"spend": "spent"})))


def test_columns_are_found_in_another_letter_case(model):
    upper_case = predict(model, Table(NEW_ROWS.rename(str.upper))).frame
    assert upper_case[:, NEW_ROWS.width :].equals(
        predict(model, Table(NEW_ROWS)).frame[:, NEW_ROWS.width :]
    )


def test_a_table_whose_scaling_cannot_be_undone_is_refused(model):
    scaled = scale(Table(NEW_ROWS))
    with pytest.raises(BlockError, match="Wire scale after stack"):
        predict(model, build_stacked_table([scaled], scaled.frame))


def test_a_table_in_another_letter_case_is_scored_and_validated_identically():
    model = train(build_customer_table("tier"), logistic_regression(), "tier")
    upper_case = Table(NEW_ROWS.rename(str.upper))
    assert evaluate(model, upper_case).metrics == evaluate(model, Table(NEW_ROWS)).metrics
    importances = [
        permutation_importance(model, rows).table.frame for rows in (upper_case, Table(NEW_ROWS))
    ]
    assert importances[0].equals(importances[1])
    scaled = scale(upper_case)
    for apply in (predict, evaluate):
        with pytest.raises(BlockError, match="Wire scale after stack"):
            apply(model, build_stacked_table([scaled], scaled.frame))


def test_earlier_predictions_are_kept_and_never_learned_from(model):
    twice = predict(model, predict(model, Table(NEW_ROWS)))
    assert twice.frame["earlier_prediction"].to_list() == twice.frame["prediction"].to_list()
    with pytest.raises(BlockError, match='predict made "prediction"'):
        train(predict(model, build_customer_table("tier")), logistic_regression(), "tier")


def test_predictions_can_come_before_the_tables_columns():
    table = build_customer_table("value")
    model = train(table, LEARNERS["ridge"], "value")
    first = predict(model, table, predictions_first=True).frame
    assert first.columns == ["prediction", *table.frame.columns]
    assert first["prediction"].equals(predict(model, table).frame["prediction"])
