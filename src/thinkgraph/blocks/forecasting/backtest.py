"""Forecasts from past origins, which score the method and calibrate its intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from thinkgraph.blocks.context import progress, spread
from thinkgraph.blocks.forecasting.smoothing import forecast_series
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.scores import FoldPredictions, Scores, compute_scores

MIN_HISTORY_VALUES = 4
CALIBRATION_ORIGIN_COUNT = 40
"""Over all series. These origins add to those of the folds."""
PRIOR_INFLATION = 1.0
"""How much errors on new periods usually exceed those within the history."""
PRIOR_FORECAST_COUNT = 2
SERIES_PER_JOB = 200
MAX_DETECTED_SEASON = 400


class Forecasts(NamedTuple):
    """Arrays of shape (series, origins, horizon), with NaN where there is no forecast."""

    predictions: Array
    expected_errors: Array
    baseline: Array
    actuals: Array


class Intervals(NamedTuple):
    """Arrays of shape (series, horizon)."""

    prediction: Array
    lower: Array
    upper: Array


@dataclass(frozen=True, eq=False)
class BacktestScores(Scores):
    """Scores whose baseline is the seasonal naive forecast, with the intervals' `coverage`."""

    @property
    def main_metric(self) -> str:
        return "mae"

    def headline(self) -> str:
        if not len(self.y):
            return "too few periods for a backtest"
        return super().headline().replace("baseline", "seasonal naive")


def run_forecasts(
    values: Sequence[Array],
    actuals: Sequence[Array],
    horizon: int,
    seasons: Sequence[float],
    fold_count: int,
    level: float,
) -> tuple[Intervals, FoldPredictions, float | None, int]:
    """Forecast each series of `values`, and backtest that.

    Fold k forecasts from k times `horizon` periods before a series' end, with nothing later.

    Args:
        values: The series, with NaN for a missing period.
        actuals: For the same periods, the values that are scored and that calibrate intervals.
        horizon: The number of periods to forecast.
        seasons: The cycle lengths in periods, shortest first.
        fold_count: The most folds. A series has those that leave it two cycles of history.
        level: The probability that an interval holds the actual value.

    Returns:
        The forecasts; the backtest's rows; the share of them in their interval; and its folds.
    """
    longest = max(map(len, values))
    season = round(seasons[0]) if seasons else 1
    # A short table still gets one fold, with less history and a shorter horizon.
    spare_count = longest - max(MIN_HISTORY_VALUES, min(2 * season, longest * 2 // 3))
    fold_ages = [
        age for age in range(horizon, horizon * fold_count + 1, horizon) if age <= spare_count
    ]
    fold_ages = fold_ages or [spare_count] * (spare_count > 0)
    extra_count = max(2, CALIBRATION_ORIGIN_COUNT // len(values))
    oldest_age = min(spare_count, max(horizon * (fold_count + 3), extra_count))
    extra_ages = np.linspace(oldest_age, 0, extra_count, endpoint=False).clip(0).astype(int)
    ages = np.unique([0, *fold_ages, *extra_ages])
    job = partial(_forecast_batch, ages, horizon, np.array(seasons, float), longest - spare_count)
    batches = spread(job, batched(zip(values, actuals, strict=True), SERIES_PER_JOB, strict=False))
    forecasts = Forecasts(*np.concatenate(batches, axis=1))

    rows, hits = [np.empty((3, 0))], []
    for age in fold_ages:
        index = int(np.searchsorted(ages, age))
        prediction, lower, upper = _compute_intervals(values, forecasts, ages, index, level)
        actual = forecasts.actuals[:, index]
        is_scored = ~np.isnan(actual + prediction)
        rows.append(np.array([actual, prediction, forecasts.baseline[:, index]])[:, is_scored])
        hits.append((np.isclose(actual, actual.clip(lower, upper), 1e-9, 0))[is_scored])
    y, predicted, baseline = np.hstack(rows)
    return (
        _compute_intervals(values, forecasts, ages, 0, level),
        FoldPredictions(y, predicted[:, None], baseline[:, None]),
        float(np.concatenate(hits).mean()) if len(y) else None,
        len(fold_ages),
    )


def score_backtest(
    rows: FoldPredictions, coverage: float | None, target: str, method: str
) -> BacktestScores:
    """Return the scores of the backtest's `rows`, titled by `target` and `method`."""
    if not len(rows.y):
        undefined: dict[str, Any] = dict.fromkeys(["mae", "rmse", "r2", "coverage"])
        return BacktestScores(
            "forecast", target, (), None, method, undefined, undefined, {}, rows.y, rows.outputs
        )
    scores = compute_scores([rows], "forecast", target, (), method)
    changes: dict[str, Any] = {
        "metrics": {**scores.metrics, "coverage": coverage},
        "baseline": {**scores.baseline, "coverage": None},
        "validation": "Each fold is forecast from earlier periods only. The baseline repeats "
        "the last season.",
    }
    return BacktestScores(**vars(scores) | changes)


def detect_seasons(values: Sequence[Array]) -> tuple[float, ...]:
    """Return up to two cycle lengths at which the changes of `values` are clearly correlated.

    It reads the first two thirds of each series, which precede most of the backtest.
    """
    changes = [np.nan_to_num(np.diff(each[: len(each) * 2 // 3][-5000:])) for each in values[:100]]
    changes = [(each - each.mean()) / each.std() for each in changes if len(each) and each.std()]
    total_count = sum(map(len, changes))
    lags = range(2, min(MAX_DETECTED_SEASON, max(map(len, changes), default=0) // 2) + 1)
    correlations = {lag: sum(x[lag:] @ x[:-lag] for x in changes) / total_count for lag in lags}
    # A smooth series is correlated at every short lag, so only a peak after a trough counts.
    trough = next((lag for lag in lags if correlations[lag] <= 0), 2)
    peaks = {lag: value for lag, value in correlations.items() if lag >= trough}
    if max(peaks.values(), default=0) <= max(0.2, 3 / max(total_count, 1) ** 0.5):
        return ()
    best = max(peaks, key=peaks.__getitem__)
    shortest = next(lag for lag in peaks if best % lag == 0 and peaks[lag] >= 0.7 * peaks[best])
    # A longer cycle, as the week is beside the day, correlates more for each pair of periods.
    multiples = (lag for lag in peaks if lag % shortest == 0)
    longest = max(multiples, key=lambda lag: peaks[lag] / sum(len(x[lag:]) for x in changes))
    return tuple(sorted({shortest, longest}))


def _forecast_batch(
    ages: Array, horizon: int, seasons: Array, min_length: int, pairs: Sequence[tuple[Array, Array]]
) -> Array:
    """The fields of `Forecasts`, from origins that are `ages` periods before each series' end."""
    results = np.full((len(Forecasts._fields), len(pairs), len(ages), horizon), np.nan)
    for series_index, (series, all_actuals) in enumerate(pairs):
        progress()
        for age_index, age in enumerate(ages):
            if age and len(series) - age < min_length:
                break
            history, actuals = series[: len(series) - age], all_actuals[len(series) - age :]
            if np.isnan(history).all():
                break
            result = results[:, series_index, age_index]
            result[:2] = forecast_series(history, horizon, seasons)
            result[2] = _forecast_seasonal_naive(history, horizon, seasons)
            if len(seasons) and seasons[0] <= len(history) < 2 * int(seasons[0]):
                _blend_with_baseline(result, history, round(seasons[0]))
            result[3, : len(actuals)] = actuals[:horizon]
    return results


def _blend_with_baseline(result: Array, history: Array, season: int) -> None:
    """Under two cycles give no seasonal pattern, so the baseline is weighed in by its own error."""
    prediction, expected_error, baseline, _ = result
    differences = np.abs(history[season:] - history[:-season])
    differences = differences[~np.isnan(differences)]
    model_error = expected_error.mean()
    # One assumed difference keeps a lucky few from deciding alone.
    baseline_error = (differences.sum() + model_error / 2) / (len(differences) + 1)
    if model_error > 0:
        weight = 1 / (1 + (baseline_error / model_error) ** 3)
        prediction += weight * (baseline - prediction)
        expected_error += weight * (baseline_error - expected_error)


def _forecast_seasonal_naive(history: Array, horizon: int, seasons: Array) -> Array:
    """The latest value at the same point of the season, or else the latest value."""
    season = round(seasons[0]) if len(seasons) else 1
    present = np.flatnonzero(~np.isnan(history))
    latest = np.full(season, -1)
    np.maximum.at(latest, (present - len(history)) % season, present)
    return np.resize(history[np.where(latest < 0, present[-1], latest)], horizon)


def _compute_intervals(
    values: Sequence[Array], forecasts: Forecasts, ages: Array, index: int, level: float
) -> Intervals:
    """The forecast from the origin `ages[index]`, calibrated on the errors known by then."""
    predictions, expected_errors, _, actuals = forecasts
    horizon, age = predictions.shape[2], ages[index]
    is_known = ages[:, None] - np.arange(horizon) > age
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (np.abs(actuals - predictions) / expected_errors)[:, is_known]
    ratios = ratios[np.isfinite(ratios)]
    # A normal distribution's mean absolute deviation is sqrt(2 / pi) of its standard deviation.
    multiplier = NormalDist().inv_cdf(0.5 + level / 2) * (np.pi / 2) ** 0.5 * PRIOR_INFLATION
    if len(ratios):
        # Errors of overlapping forecasts are correlated, so only disjoint ones count.
        forecast_count = min(len(ratios), len(values) * (ages[-1] - age)) / horizon
        share = forecast_count / (forecast_count + PRIOR_FORECAST_COUNT)
        multiplier += share * (np.quantile(ratios, level) - multiplier)
    prediction, width = predictions[:, index], multiplier * expected_errors[:, index]
    floors = np.array([[-np.inf if (v[: len(v) - age] < 0).any() else 0.0] for v in values])
    bounds = (prediction, prediction - width, prediction + width)
    return Intervals(*(np.maximum(each, floors) for each in bounds))
