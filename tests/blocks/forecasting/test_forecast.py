from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from thinkgraph import blocks
from thinkgraph.blocks import BlockError, forecast

BERLIN = ZoneInfo("Europe/Berlin")
DAYS = pl.date_range(date(2024, 1, 1), date(2024, 3, 1), eager=True)
OPENING_HOURS = [
    datetime(day.year, day.month, day.day, hour, tzinfo=BERLIN)
    for day in pl.date_range(date(2024, 3, 11), date(2024, 4, 5), eager=True)
    for hour in range(9, 17)
    if day.weekday() < 5
]
NEXT_TIMES = {
    "month ends": ([date(2023, 11, 30), date(2023, 12, 31), date(2024, 1, 31)], date(2024, 2, 29)),
    "mid-month": ([date(2024, 1, 15), date(2024, 2, 15), date(2024, 4, 15)], date(2024, 5, 15)),
    "weeks": (DAYS[::7], date(2024, 3, 4)),
    "working days": (DAYS.filter(DAYS.dt.weekday() < 6), date(2024, 3, 4)),
    "years": ([2019, 2020, 2022], 2023),
    "yearly dates": ([date(year, 1, 1) for year in (2020, 2021, 2022)], date(2023, 1, 1)),
    "yyyymm": ([202410, 202411, 202412], 202501),
    "yyyymmdd": ([20240129, 20240130, 20240131], 20240201),
    "yyyyww": ([202350, 202351, 202352], 202401),
    "yyyyq": ([20224, 20231, 20232, 20233, 20234], 20241),
    "five-digit counter": ([20231, 20232, 20233, 20234], 20235),
    "opening hours": (OPENING_HOURS, datetime(2024, 4, 8, 9, tzinfo=BERLIN)),
    "decimal years": ([2024.5, 2024.583, 2024.667, 2024.75], pytest.approx(2024.833, abs=1e-3)),
    "text months": (["2024-12", "2024-10", "2024-11"], date(2025, 1, 1)),
    "text quarters": (["2024 Q3", "2024Q4", "Q2 2024"], date(2025, 1, 1)),
    "text weeks": (["2024-W51", "2024-W52"], date(2024, 12, 30)),
    "text times": (["2024-01-01 22:00", "2024-01-01 23:00"], datetime(2024, 1, 2)),
    "daylight saving": (
        [datetime(2024, 3, 31, hour, tzinfo=BERLIN) for hour in (0, 1)],
        datetime(2024, 3, 31, 3, tzinfo=BERLIN),
    ),
}


@pytest.mark.parametrize(("times", "expected"), NEXT_TIMES.values(), ids=NEXT_TIMES)
def test_future_periods_continue_the_calendar(times, expected):
    frame = pl.DataFrame({"time": times}).with_columns(y=5)
    rows = forecast(frame, "y", "time", horizon=1).table.frame.rows()
    assert rows == [(expected, *[pytest.approx(5)] * 3)]


@pytest.mark.parametrize(
    "frequency",
    [
        *["SMS", "SME", "BME", "BMS", "BQE", "WOM-3FRI", "LWOM-THU", "MS", "2W", "4W", "B", "bh"],
        pd.offsets.CDay(weekmask="Mon Wed Fri"),
        pd.offsets.CDay(weekmask="Sat Sun"),
    ],
    ids=str,
)
def test_future_periods_continue_a_pandas_frequency(frequency):
    times = pd.date_range("2021-01-04 09:00", periods=140, freq=frequency)
    frame = pd.DataFrame({"time": times[:-12], "y": 5}).drop(20)
    future = forecast(frame, "y", "time", horizon=12, folds=1).table.frame["time"]
    assert future.to_list() == times[-12:].to_list()


def test_opening_hours_may_differ_between_days():
    hours = pd.date_range("2024-03-04", "2024-04-02", freq="h")
    times = hours[(hours.hour >= 9) & (hours.hour < np.where(hours.day_of_week >= 5, 12, 18))]
    frame = pd.DataFrame({"time": times[:-14], "y": 5})
    future = forecast(frame, "y", "time", horizon=14, folds=1).table.frame["time"]
    assert future.to_list() == times[-14:].to_list()


def test_groups_are_scored_with_the_rows_that_a_filter_on_the_target_dropped():
    frame = pl.DataFrame({"t": np.repeat(np.arange(60), 2), "shop": "a", "y": 5.0})
    frame[[100, 118, 119], "y"] = pl.Series([1005.0, 2005.0, 3005.0])
    filtered = blocks.filter_rows(frame, "y < 100")
    grouped = blocks.group_rows(filtered, ["t"], ["y"], ["mean"])
    for table, target, error_sum, next_time in [
        (grouped, "y_mean", 3000, 60),
        (blocks.formula(grouped, "2 * y_mean", "double"), "double", 6000, 60),
        (blocks.filter_rows(grouped, "t < 55"), "y_mean", 500, 55),
        (blocks.pivot(filtered, ["t"], "shop", "y"), "a", 3000, 60),
    ]:
        future, scores, _ = forecast(table, target, "t", horizon=5, season=1, folds=4)
        assert scores.metrics["mae"] == pytest.approx(error_sum / 20)
        assert future.frame["t"][0] == next_time
    with pytest.raises(BlockError, match="combined more than once"):
        forecast(blocks.group_rows(grouped, ["t"], ["y_mean"]), "y_mean_mean", "t")


def test_forecasts_beat_the_baseline_and_intervals_cover_unseen_periods():
    frame = blocks.generate_sales(days=150, stores=25).frame
    cutoff = frame["date"].max() - timedelta(14)
    table, scores, _ = forecast(
        frame.filter(pl.col("date") <= cutoff), "sales", "date", "store", 14
    )
    rows = table.frame.join(frame, ["store", "date"])
    assert rows.height == 25 * 14
    assert 0.7 < rows["sales"].is_between(rows["lower"], rows["upper"]).mean() < 0.9
    assert 0.7 < scores.metrics["coverage"] < 0.9
    assert scores.metrics["mae"] < scores.baseline["mae"]
    assert (rows["sales"] - rows["prediction"]).abs().mean() < 1.3 * scores.metrics["mae"]


def test_the_backtest_equals_a_forecast_from_the_truncated_table():
    frame = blocks.generate_sales(days=90, stores=1).frame
    scores = forecast(frame, "sales", "date", horizon=10, folds=1).scores
    truncated = forecast(frame.head(80), "sales", "date", horizon=10).table.frame
    assert scores.outputs[:, 0].tolist() == truncated["prediction"].to_list()
    naive = np.resize(frame["sales"][73:80], 10)
    assert scores.baseline["mae"] == pytest.approx(np.abs(frame["sales"][80:] - naive).mean())


def test_unsorted_rows_and_missing_periods_keep_the_phase_of_the_season():
    pattern = pl.Series([10, 20, 30, 40, 50, -60, 70])
    frame = pl.DataFrame({"day": DAYS, "y": pattern.gather(DAYS.dt.weekday() - 1)})
    sample = frame[:-1].sample(fraction=0.8, shuffle=True, seed=0).vstack(frame[-1:])
    result = forecast(sample, "y", "day").table
    expected = pattern.gather(result.frame["day"].dt.weekday() - 1)
    assert result.frame["prediction"].to_list() == pytest.approx(expected.to_list(), abs=6)
    assert any("count as missing" in text for text in result.notes)


def test_the_season_of_a_row_counter_is_detected():
    y = np.resize([3.0, 9, 4, 1, 7], 100) + np.random.default_rng(0).normal(0, 0.1, 100)
    rows = forecast(pl.DataFrame({"t": range(100), "y": y}), "y", "t").table.frame
    assert rows["prediction"].to_list() == pytest.approx([3, 9, 4, 1, 7], abs=0.3)


def test_rows_are_summed_by_period_without_the_incomplete_last_one():
    frame = pl.DataFrame({"day": DAYS, "y": 2})
    with pytest.raises(BlockError, match=r'Set "group" .* or "aggregate"'):
        forecast(frame, "y", "day", period="week")
    rows = forecast(frame, "y", "day", horizon=1, period="week", aggregate="sum").table.frame
    assert rows.row(0)[:2] == (date(2024, 2, 26), pytest.approx(14))


def test_a_short_series_among_long_ones_gets_a_wide_interval():
    frame = blocks.generate_sales(days=60, stores=1).frame.cast({"store": pl.String})
    frame = frame.vstack(frame[-1:].with_columns(store=pl.lit("new")))
    row = forecast(frame, "sales", "date", "store").table.frame.row(0, named=True)
    assert row["store"] == "new"
    assert row["lower"] < 0.97 * row["prediction"] < 1.03 * row["prediction"] < row["upper"]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/24", "02/02/24"], 'has "01/02/24". Convert it with set_kind'),
        ([3, 3], "at least 2 different times"),
        ([1, 2, 3, 10**12], "spans more than"),
    ],
)
def test_unusable_times_are_explained(times, message):
    with pytest.raises(BlockError, match=message):
        forecast(pl.DataFrame({"t": times}).with_columns(y=1), "y", "t")


def test_under_two_cycles_of_history_still_give_the_season():
    y = np.resize([10, 50, 20, 80, 30, 60, 40], 11)
    rows = forecast(pl.DataFrame({"day": DAYS[:11], "y": y}), "y", "day").table.frame
    assert rows["prediction"].to_list() == pytest.approx([30, 60, 40, 10, 50, 20, 80], abs=2)


def test_intermittent_demand_is_forecast_at_its_mean():
    y = np.append(np.random.default_rng(0).poisson(0.3, 300), [0, 0])
    rows = forecast(pl.DataFrame({"t": range(302), "y": y}), "y", "t").table.frame
    assert rows["prediction"].mean() == pytest.approx(0.3, abs=0.12)


def test_exponential_growth_is_followed_and_then_capped():
    frame = pl.DataFrame({"t": range(50), "y": 1.2 ** np.arange(50)})
    predictions = forecast(frame, "y", "t", horizon=60).table.frame["prediction"]
    assert predictions[0] == pytest.approx(1.2**50, rel=0.05)
    assert predictions.max() < 30 * 1.2**50


def test_a_target_that_was_imputed_is_refused():
    table = blocks.generate_sales(days=60, stores=1)
    with pytest.raises(BlockError, match="Wire forecast before scale"):
        forecast(blocks.scale(table), "sales", "date")


@pytest.mark.parametrize("row_count_per_time", [1, 2])
def test_rows_that_a_filter_on_the_target_dropped_are_scored(row_count_per_time):
    times = np.repeat(np.arange(60), row_count_per_time)
    values = np.where(times % 10 == 9, 1000.0 + times, 10.0)
    table = blocks.filter_rows(pl.DataFrame({"t": times, "y": values}), "y < 100")
    aggregate = "mean" if row_count_per_time > 1 else None
    future, scores, _ = forecast(table, "y", "t", horizon=5, season=1, folds=4, aggregate=aggregate)
    assert scores.metrics["mae"] == pytest.approx((1039 + 1049) / 20)
    assert scores.metrics["coverage"] == pytest.approx(0.9)
    assert future.frame["t"].to_list() == [60, 61, 62, 63, 64]
    assert future.frame["prediction"].to_list() == pytest.approx([10] * 5)


@pytest.mark.parametrize("indices", [[198], [150], [48, 98, 148, 198]])
def test_a_spike_is_forecast_only_if_it_recurs_with_the_season(indices):
    values = np.random.default_rng(0).normal(100, 1, 200)
    values[indices] = 5000
    frame = pl.DataFrame({"t": range(200), "y": values})
    expected = np.full(50, 100)
    expected[48] = 5000 if len(indices) > 1 else 100
    predictions = forecast(frame, "y", "t", season=50).table.frame["prediction"]
    np.testing.assert_allclose(predictions, expected, rtol=0.1)
