"""A weighted average of exponential smoothing models, each on a seasonally adjusted series.

A candidate is a scale (plain or logarithmic), a seasonal adjustment, a smoothing factor and a kind
of trend. Its weight falls with its mean absolute error at leads up to the horizon. NaN marks a
missing period.
"""

import numpy as np
from numba import njit

from thinkgraph.blocks.transforms.matrix import Array

SMOOTHING_FACTORS = (0.03, 0.1, 0.2, 0.4, 0.7, 1.0)
TRENDS = (
    # The slope's smoothing factor (0: the mean slope), its damping, and reversion to the mean.
    (0.0, 0.0, 1.0),
    (0.0, 1.0, 1.0),
    (0.05, 0.98, 1.0),
    (0.2, 0.88, 1.0),
    (0.0, 0.0, 0.9),
)
SEASONAL_DECAYS = (0.55, 0.9)
"""The weight of a cycle relative to the next, in a fast and a slow seasonal pattern."""
MAX_SEASONAL_CYCLES = 20
MAX_ANNUAL_SLOTS = 52
MIN_SMOOTHED_PERIODS = 300
WEIGHT_SHARPNESS = 3.0
MIN_SPIKE_RATIO = 10.0
"""A spike's height over the mean absolute change elsewhere in the series."""
MIN_CHANGES_FOR_SPIKES = 10


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def forecast_series(history: Array, horizon: int, seasons: Array) -> tuple[Array, Array]:
    """Return the forecast and the expected absolute error for each of the next `horizon` periods.

    Args:
        history: The series, with at least one value.
        horizon: The number of periods.
        seasons: At most two cycle lengths in periods, shortest first.
    """
    smoothed_count = max(MIN_SMOOTHED_PERIODS, 6 * horizon)
    longest_season = seasons[-1] if len(seasons) else 0.0
    kept_count = max(smoothed_count, int(MAX_SEASONAL_CYCLES * longest_season))
    last_index = len(history) - 1
    while np.isnan(history[last_index]):
        last_index -= 1
    first_index = max(0, last_index + 1 - kept_count)
    history, start = history[first_index:], max(0, last_index + 1 - smoothed_count) - first_index
    count = len(history)
    is_positive = not (history <= 0).any()
    # Absolute errors favour the median, which is 0 for intermittent demand. Squares keep the mean.
    is_squared = (history == 0).sum() > (count - np.isnan(history).sum()) / 4
    history = history if is_squared else _mask_spikes(history, seasons)

    capacity = 2 * (1 + 2 * len(SEASONAL_DECAYS)) * len(SMOOTHING_FACTORS) * len(TRENDS)
    forecasts, errors = np.zeros((capacity, horizon)), np.zeros((capacity, horizon))
    losses, index = np.full(capacity, np.inf), 0
    for is_log in range(1 + is_positive):
        values = np.log(history) if is_log else history
        # A relative error times the value is in the units of the plain candidates' errors.
        units = history[start:] if is_log else np.ones(count - start)
        for pattern in _list_seasonal_patterns(values, horizon, seasons):
            adjusted = values[start:] - pattern[start:count]
            for factor in SMOOTHING_FACTORS:
                for trend in TRENDS:
                    forecast, error = forecasts[index], errors[index]
                    losses[index] = _smooth_series(
                        adjusted, units, is_squared, factor, trend, forecast, error
                    )
                    for lead in range(horizon):
                        forecast[lead] += pattern[count + lead]
                        if is_log:
                            forecast[lead] = np.exp(forecast[lead])
                            error[lead] *= forecast[lead]
                    index += 1
    forecast, error = _average_candidates(
        forecasts, errors, losses, (count - start) / horizon, history
    )
    # Few values understate their own error, and a single one shows none.
    value_count = count - np.isnan(history).sum()
    return forecast, error * (1 + 3 / value_count) if value_count > 1 else np.abs(forecast) / 2


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _mask_spikes(history: Array, seasons: Array) -> Array:
    """Return `history` with NaN for each value far beyond both neighbours, unless it is seasonal.

    One such value would otherwise raise the level, and the same period of every later cycle.
    """
    changes, heights = history[1:] - history[:-1], np.zeros(len(history))
    total, change_count = np.nansum(np.abs(changes)), (changes == changes).sum()
    for index in range(1, len(changes)):
        if changes[index - 1] * changes[index] < 0:
            heights[index] = min(abs(changes[index - 1]), abs(changes[index]))
    masked = history.copy()
    for index in range(1, len(changes) if change_count >= MIN_CHANGES_FOR_SPIKES else 0):
        others = total - abs(changes[index - 1]) - abs(changes[index])
        is_spike = heights[index] * (change_count - 2) > MIN_SPIKE_RATIO * max(others, 0.0)
        for season in seasons:
            for sign in (-1, 1):
                # A cycle of a fractional length recurs within one period.
                centre = index + sign * round(season)
                for other in range(max(0, centre - 1), min(len(history), centre + 2)):
                    is_spike &= other == index or heights[other] < heights[index] / 4
        if is_spike:
            masked[index] = np.nan
    return masked


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _average_candidates(
    forecasts: Array, errors: Array, losses: Array, sample_size: float, history: Array
) -> tuple[Array, Array]:
    """Caps a candidate that leaves the range of `history` by far, as exponential growth can."""
    low, high = np.nanmin(history), np.nanmax(history)
    limit = high + (high - low) * (3 + 10 / sample_size) + 1e-9 * abs(high)
    best_loss, sharpness = losses.min(), WEIGHT_SHARPNESS * np.sqrt(max(sample_size, 4.0))
    forecast, error, total = np.zeros(forecasts.shape[1]), np.zeros(forecasts.shape[1]), 0.0
    for index in range(len(losses)):
        if losses[index] < np.inf:
            weight = (best_loss / losses[index]) ** sharpness if losses[index] > best_loss else 1.0
            total += weight
            for lead in range(len(forecast)):
                forecast[lead] += weight * min(forecasts[index, lead], limit)
                error[lead] += weight * min(errors[index, lead], limit - low)
    return forecast / total, error / total


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _smooth_series(
    values: Array,
    units: Array,
    is_squared: bool,
    factor: float,
    trend: tuple[float, float, float],
    forecast: Array,
    expected_error: Array,
) -> float:
    """Fill `forecast` and `expected_error`, and return the MAE, or else RMSE, in `units`."""
    slope_factor, damping, reversion = trend
    count, horizon = len(values), len(forecast)
    slope_sums, reversions = np.empty(horizon), np.empty(horizon)
    slope_sum, remaining = 0.0, 1.0
    for lead in range(horizon):
        slope_sum, remaining = damping * (slope_sum + 1), remaining * reversion
        slope_sums[lead], reversions[lead] = slope_sum, 1 - remaining
    far_lead = min(horizon - 1, count // 3)
    leads = (0, far_lead // 2, far_lead)
    error_sums, weight_sums = np.zeros(3), np.full(3, 1e-300)
    level = slope = mean = loss = 0.0
    observed_count, weight, growth = 0, 1.0, np.exp(2.0 / count)
    for index in range(count):
        weight *= growth
        for slot, lead in enumerate(leads):
            if observed_count and index + lead < count and not np.isnan(values[index + lead]):
                predicted = level + slope * slope_sums[lead] + (mean - level) * reversions[lead]
                error = abs(values[index + lead] - predicted)
                loss += weight * error * (error if is_squared else units[index + lead])
                error_sums[slot] += weight * error
                weight_sums[slot] += weight
        previous_level, slope = level, slope * damping
        level += slope + (mean - level) * reversions[0]
        if not np.isnan(values[index]):
            observed_count += 1
            level += max(factor, 1 / observed_count) * (values[index] - level)
            mean += max(0.01, 1 / observed_count) * (values[index] - mean)
            if observed_count > 1:
                slope += max(slope_factor, 1 / (observed_count + 1)) * (
                    level - previous_level - slope
                )
    near_error = error_sums[0] / weight_sums[0]
    exponent = 0.5
    if far_lead and near_error > 0:
        ratio = max(error_sums[2] / weight_sums[2] / near_error, 1.0)
        exponent = min(np.log(ratio) / np.log(far_lead + 1), 1.0)
    for lead in range(horizon):
        forecast[lead] = level + slope * slope_sums[lead] + (mean - level) * reversions[lead]
        expected_error[lead] = near_error * (lead + 1) ** exponent
    return float((loss / weight_sums.sum()) ** (0.5 if is_squared else 1.0))


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _list_seasonal_patterns(values: Array, horizon: int, seasons: Array) -> list[Array]:
    """No pattern, then for each decay that of the first season, and that of both."""
    patterns = [np.zeros(len(values) + horizon)]
    for decay in SEASONAL_DECAYS:
        pattern = patterns[0]
        for season in seasons:
            if len(values) >= 2 * int(season):
                adjusted = values - pattern[: len(values)]
                pattern = pattern + _estimate_seasonal_pattern(adjusted, horizon, season, decay)
                patterns.append(pattern)
    return patterns


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _estimate_seasonal_pattern(values: Array, horizon: int, season: float, decay: float) -> Array:
    """Each period's effect comes from the other cycles only, so fitting noise earns no weight."""
    count = len(values)
    deviations = values - _compute_moving_average(values, round(season))
    slot_count = round(season) if season == round(season) else min(int(season), MAX_ANNUAL_SLOTS)
    cells = np.empty(count + horizon, np.int64)
    for index in range(count + horizon):
        cells[index] = int((index + 0.5) * slot_count / season)
    sums, counts = np.zeros(cells[-1] + 1), np.zeros(cells[-1] + 1)
    for index in range(count):
        if not np.isnan(deviations[index]):
            sums[cells[index]] += deviations[index]
            counts[cells[index]] += 1
    other_sums, other_counts = (
        _sum_other_cycles(sums, slot_count, decay),
        _sum_other_cycles(counts, slot_count, decay),
    )
    pattern = np.zeros(count + horizon)
    for index, cell in enumerate(cells):
        if other_counts[cell] > 0:
            pattern[index] = other_sums[cell] / other_counts[cell]
    return pattern


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _sum_other_cycles(cells: Array, slot_count: int, decay: float) -> Array:
    earlier, later = np.zeros(len(cells)), np.zeros(len(cells))
    for index in range(slot_count, len(cells)):
        earlier[index] = decay * (earlier[index - slot_count] + cells[index - slot_count])
        mirrored = len(cells) - 1 - index
        later[mirrored] = decay * (later[mirrored + slot_count] + cells[mirrored + slot_count])
    return earlier + later


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _compute_moving_average(values: Array, length: int) -> Array:
    """The centred average of `length` periods, extended along its slope at both ends."""
    count, half = len(values), length // 2
    sums, counts = np.zeros(count + 1), np.zeros(count + 1)
    for index, value in enumerate(values):
        sums[index + 1] = sums[index] + (0.0 if np.isnan(value) else value)
        counts[index + 1] = counts[index] + (not np.isnan(value))
    averages = np.full(count, np.nan)
    first, last = half, count - 1 - half
    for index in range(first, last + 1):
        # An even length averages the two windows that are half a period off centre.
        left, right = index - half, index + half + 1 - length
        total = sums[left + length] - sums[left] + sums[right + length] - sums[right]
        weight = counts[left + length] - counts[left] + counts[right + length] - counts[right]
        if weight >= length:
            averages[index] = total / weight
    span = max(1, min(length, last - first))
    for offset in range(1, half + 1):
        averages[first - offset] = (
            averages[first] - offset * (averages[first + span] - averages[first]) / span
        )
        averages[last + offset] = (
            averages[last] + offset * (averages[last] - averages[last - span]) / span
        )
    return averages
