import numpy as np
import pytest

from tests.blocks.models.synthetic_data import build_customer_table
from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog import diagnosis
from thinkgraph.blocks.catalog.learners import decision_tree, logistic_regression, ridge
from thinkgraph.blocks.catalog.preparation import encode
from thinkgraph.blocks.catalog.scoring import cross_validate, evaluate, split, train


def get_chart_data(chart):
    return chart.spec["data"]["values"]


def score_holdout(target, learner, rows=300):
    return evaluate(
        train(build_customer_table(target), learner, target),
        build_customer_table(target, rows, seed=1),
    )


def test_learners_are_ranked_by_the_scores_that_each_gets_alone():
    table, learners = build_customer_table("value"), [decision_tree(), ridge(), ridge(100)]
    ranking = diagnosis.compare_learners(table, learners, "value").table.frame
    assert ranking["learner"].to_list() == ["ridge", "ridge_2", "decision tree", "baseline"]
    assert ranking["r2"][0] == cross_validate(table, ridge(), "value").metrics["r2"]


def test_the_confusion_matrix_agrees_with_the_accuracy():
    scores = score_holdout("tier", logistic_regression())
    cells = get_chart_data(diagnosis.confusion_matrix(scores))
    correct = sum(cell["rows"] for cell in cells if cell["actual"] == cell["predicted"])
    assert correct / sum(cell["rows"] for cell in cells) == scores.metrics["accuracy"]


def test_curves_of_many_rows_are_downsampled_and_keep_their_area():
    scores = score_holdout("left", logistic_regression(), 20_000)
    x, y = np.array([(point["x"], point["y"]) for point in get_chart_data(diagnosis.roc(scores))]).T
    assert len(x) <= 300
    assert np.trapezoid(y, x) == pytest.approx(scores.metrics["auc"], abs=0.002)
    full_recall = get_chart_data(diagnosis.precision_recall(scores))[0]
    assert (full_recall["x"], full_recall["y"]) == pytest.approx((1, scores.y.mean()))


def test_residuals_keep_the_largest_error():
    scores = score_holdout("value", ridge(), 5000)
    errors = [abs(point["y"]) for point in get_chart_data(diagnosis.residuals(scores))]
    assert len(errors) == 3000
    assert max(errors) == pytest.approx(np.abs(scores.y - scores.outputs[:, 0]).max())


def test_a_chart_for_the_other_task_names_the_right_one():
    with pytest.raises(BlockError, match="use residuals"):
        diagnosis.roc(score_holdout("value", ridge()))
    with pytest.raises(BlockError, match="use confusion_matrix"):
        diagnosis.residuals(score_holdout("left", logistic_regression()))


def test_a_learning_curve_rises():
    curve = diagnosis.learning_curve(
        build_customer_table("value"), ridge(), "value", sizes=3
    ).table.frame
    assert curve["rows"].to_list() == [20, 110, 200]
    assert curve["held out"][0] < curve["held out"][-1] < curve["training"][-1]


def test_importance_ranks_raw_columns_through_the_steps():
    rows, held_out = split(encode(build_customer_table("value")), 0.5)
    study = diagnosis.permutation_importance(train(rows, ridge(), "value"), held_out)
    assert study.table.frame["column"].to_list()[:2] == ["age", "plan"]
    assert set(study.table.frame["column"][-2:]) == {"spend", "visits"}
