"""Learners on rows in time order whose target changes in the last period."""

import numpy as np
import polars as pl
import pytest

from thinkgraph.blocks import Table, auto_model, gradient_boosting, predict, train

TRAINING_ROW_COUNT = 800
DAYS = np.arange(1000)
FEATURES = np.random.default_rng(0).normal(size=(len(DAYS), 4))


def predict_future_rows(target, learner):
    frame = pl.DataFrame(FEATURES).with_columns(day=pl.Series(DAYS).cast(pl.Date), y=target)
    model = train(Table(frame[:TRAINING_ROW_COUNT]), learner, "y")
    return predict(model, Table(frame[TRAINING_ROW_COUNT:])).frame["prediction"].to_numpy()


@pytest.mark.parametrize("first_day", [700, 760])
def test_predictions_follow_a_recent_level_shift(first_day):
    target = 20 * (first_day <= DAYS) + FEATURES[:, 0]
    residuals = target[TRAINING_ROW_COUNT:] - predict_future_rows(target, gradient_boosting())
    assert abs(residuals.mean()) < 2


def test_a_class_that_first_occurs_in_the_last_period_is_predicted():
    is_new = (DAYS >= 740) & (FEATURES[:, 1] > 0)
    target = np.where(is_new, "new", np.where(FEATURES[:, 0] > 0, "a", "b"))
    predictions = predict_future_rows(target, auto_model())
    assert np.mean(predictions == target[TRAINING_ROW_COUNT:]) > 0.9
