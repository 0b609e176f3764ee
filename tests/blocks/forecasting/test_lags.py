from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thinkgraph import blocks
from thinkgraph.blocks import BlockError, Model, lag_features
from thinkgraph.blocks.validation.cross_validation import build_folds
from thinkgraph.blocks.validation.planning import build_validated_problem

observations = st.dictionaries(
    st.tuples(st.sampled_from("ab"), st.integers(0, 25)), st.none() | st.integers(0, 99), min_size=3
)


@given(observations, st.integers(1, 4))
def test_lags_are_looked_up_by_time_and_group(values, horizon):
    rows = [(shop, date(2024, 1, 1) + timedelta(day), y) for (shop, day), y in values.items()]
    frame = pl.DataFrame(rows, {"shop": pl.String, "day": pl.Date, "y": pl.Int64}, orient="row")
    result = lag_features(frame, "y", "day", "shop", horizon, [horizon], [3], period="day").frame
    for (shop, day), (*_, lag, mean) in zip(values, result.rows(), strict=True):
        window = [values.get((shop, day - horizon - offset)) for offset in range(3)]
        present = [value for value in window if value is not None]
        assert lag == window[0]
        assert mean == (pytest.approx(np.mean(present)) if present else None)


def test_no_feature_changes_with_values_inside_the_horizon_of_irregular_times():
    random = np.random.default_rng(0)
    minutes = random.permutation(np.cumsum(random.integers(20, 110, 200)))
    times = [datetime(2024, 1, 1) + timedelta(minutes=int(each)) for each in minutes]
    frame = pl.DataFrame({"time": times, "y": random.normal(size=200)})
    lagged = lag_features(frame, "y", "time", horizon=3)
    assert "One period is: hour" in lagged.notes[0]
    assert lagged.frame["y_lag_3"].count() > 120
    for index in range(20):
        is_unknown = pl.col("time") > times[index] - timedelta(hours=3)
        changed = frame.with_columns(y=pl.when(is_unknown).then(1e9).otherwise("y"))
        result = lag_features(changed, "y", "time", horizon=3)
        assert result.frame.row(index)[2:] == lagged.frame.row(index)[2:]


def test_month_ends_are_one_period_apart_and_rows_without_a_time_get_no_lag():
    months = [date(2024, 3, 31), None, date(2024, 1, 31), date(2024, 2, 29), date(2024, 5, 31)]
    frame = pl.DataFrame({"month": months, "y": [3, 9, 1, 2, 5]})
    assert lag_features(frame, "y", "month").frame["y_lag_1"].to_list() == [2, None, None, 1, None]


def test_a_lag_inside_the_horizon_is_refused():
    with pytest.raises(BlockError, match="lag 1 is not known 7 periods ahead"):
        lag_features(blocks.generate_sales(), "sales", "date", "store", 7, lags=[1, 7])


def test_scoring_trains_only_on_periods_a_horizon_before_the_test_rows():
    lagged = lag_features(blocks.generate_sales(days=120), "sales", "date", "store", horizon=7)
    problem = build_validated_problem(lagged, [blocks.ridge()], "sales", (), "auto")
    dates = problem.raw["date"]
    gaps = [dates[test].min() - dates[train].max() for train, test in build_folds(problem, 4, 0)]
    assert gaps == [timedelta(7)] * 4
    train, test = blocks.split(lagged)
    assert test.frame["date"].min() - train.frame["date"].max() == timedelta(7)


def test_a_random_walk_scores_no_better_than_its_horizon_allows():
    walk = np.random.default_rng(0).normal(size=600).cumsum()
    lagged = lag_features(pl.DataFrame({"t": range(600), "y": walk}), "y", "t", horizon=9)
    scores = blocks.cross_validate(lagged, blocks.nearest_neighbours(), "y")
    assert scores.metrics["rmse"] > 0.9 * 9**0.5


def test_a_saved_model_predicts_future_rows_from_their_lags(tmp_path):
    frame = blocks.generate_sales().frame
    is_future = pl.col("date") > frame["date"].max() - timedelta(7)
    history = frame.with_columns(sales=pl.when(~is_future).then("sales"))
    lagged = lag_features(history, "sales", "date", "store", horizon=7)
    blocks.train(lagged, blocks.ridge(), "sales").save(tmp_path / "sales.model")
    predictions = Model.load(tmp_path / "sales.model").predict(lagged.filter(is_future))
    assert predictions == pytest.approx(frame.filter(is_future)["sales"].to_numpy(), rel=0.25)


def test_leaks_before_and_after_the_lags_are_still_refused():
    table = blocks.generate_sales(days=60)
    doubled = lag_features(blocks.formula(table, "sales * 2", "double"), "sales", "date", "store")
    with pytest.raises(BlockError, match='"double" is computed from the target'):
        blocks.cross_validate(doubled, blocks.ridge(), "sales")
    scaled = lag_features(blocks.scale(table), "sales", "date", "store")
    with pytest.raises(BlockError, match="Wire scale after lag_features"):
        blocks.cross_validate(scaled, blocks.ridge(), "sales")


def test_rows_that_a_filter_on_the_target_dropped_are_scored_with_their_lags():
    table = blocks.filter_rows(blocks.generate_sales(days=200), "sales < 520")
    lagged = lag_features(table, "sales", "date", "store")
    lagged = blocks.formula(lagged, "sales_lag_7 - sales_lag_14", "change")
    assert blocks.cross_validate(lagged, blocks.ridge(), "sales").y.max() > 520


def test_text_times_become_dates_along_which_scoring_splits():
    months = pl.date_range(date(2015, 1, 1), date(2020, 12, 1), "1mo", eager=True).shuffle(0)
    frame = pl.DataFrame({"month": months.dt.to_string("%Y %b"), "y": months.dt.month()})
    train, test = blocks.split(lag_features(frame, "y", "month"))
    assert train.frame["month"].max() < test.frame["month"].min()
    assert test.frame["y_lag_12"].to_list() == test.frame["y"].to_list()
