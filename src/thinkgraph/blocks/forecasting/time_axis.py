"""A time column as integer ticks, with the period between observations and its seasons."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

import numpy as np
import polars as pl

from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.forecasting.monthly_schedule import detect_monthly_schedule
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.table_io.messages import format_count

Period = Literal["auto", "hour", "day", "week", "month", "quarter", "year"]

SECOND = 10**6
MINUTE, HOUR, DAY, WEEK = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND, 604_800 * SECOND
DAYS_PER_YEAR = 365.2425
TICKS_BY_UNIT = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND}
MONTHS_BY_UNIT = {"year": 12, "quarter": 3, "month": 1}
USUAL_STEPS = [*(n * unit for unit in (SECOND, MINUTE) for n in (1, 5, 10, 15, 30)), HOUR]
USUAL_STEPS += [6 * HOUR, DAY, WEEK, 4 * WEEK]
TEXT_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%Y-%m", "%Y/%m", "%YM%m", "%Y %b", "%b %Y", "%B %Y")
INTEGER_DATE_RANGES = {
    "%Y%q": (1800_1, 2200_4),
    "%Y%m": (1800_01, 2200_12),
    "%G%V": (1800_01, 2200_53),
    "%Y%m%d": (1800_01_01, 2200_12_31),
}
MIN_DAYS_FOR_WEEKMASK = 28
MIN_WEEKS_FOR_SCHEDULE = 3
MIN_DAYS_FOR_OPENING_HOURS = 7
MIN_OPEN_PERIOD_SHARE = 0.8
MIN_RECURRING_SHARE = 0.9
IRREGULAR_TICKS_PER_PERIOD = 10**6


@dataclass(frozen=True)
class TimeAxis:
    """The times of some rows.

    Attributes:
        ticks: Each row's time, as an integer.
        step: The length of one period, in ticks.
        period: That length in words, such as "month".
        seasons: The lengths of the calendar's cycles in periods, shortest first. None if the
            times are plain numbers.
        format_ticks: Converts ticks back to values of the time column.
    """

    ticks: Array
    step: int
    period: str
    seasons: tuple[float, ...] | None
    format_ticks: Callable[[Array], pl.Series]


def list_group_columns(table: Table, group: Sequence[str] | None, time: str) -> list[str]:
    """Return the names in `group`. Raises BlockError if one is unknown, or is `time`."""
    names = list(dict.fromkeys(group or ()))
    if time in [table.column(name).name for name in names]:
        raise BlockError(f'"{time}" cannot be both "time" and "group".')
    return names


def label_series(frame: pl.DataFrame, groups: Sequence[str]) -> Array:
    """Return the index of each row's series, in the sorted order of the columns `groups`."""
    labels = np.zeros(frame.height, np.int64)
    for name in groups:
        values = frame[name].unique().sort()
        ranks = frame[name].replace_strict(values, range(len(values)), return_dtype=pl.Int64)
        labels = rank_integers(labels * len(values) + ranks.to_numpy())[1]
    return labels


def rank_integers(values: Array) -> tuple[Array, Array]:
    """Return the sorted distinct `values`, and the index of each value among them."""
    if not len(values):
        return values, values
    offsets = values - values.min()
    divisor = int(np.gcd.reduce(offsets[:1000])) or 1
    # Times and keys are usually dense multiples of one step, which need no sort.
    if offsets.max() // divisor > 8 * len(values) or (divisor > 1 and (offsets % divisor).any()):
        return np.unique(values, return_inverse=True)
    offsets //= divisor
    is_present = np.bincount(offsets) > 0
    return np.flatnonzero(is_present) * divisor + values.min(), (np.cumsum(is_present) - 1)[offsets]


def index_series_times(ticks: Array, series: Array) -> tuple[Array, Array, Array]:
    """Return the distinct `ticks`, the sorted keys of distinct rows, and each row's key's index.

    A key is a row's series times the number of distinct ticks, plus the index of its tick.
    """
    distinct_ticks, ranks = rank_integers(ticks)
    return distinct_ticks, *rank_integers(series * len(distinct_ticks) + ranks)


def build_time_axis(column: pl.Series, series: Array, period: Period = "auto") -> TimeAxis:
    """Return the axis of the times in `column`, which may be unsorted, repeated or irregular.

    Args:
        column: Dates, text such as "2024-03" or "2024 Q1", or numbers, with no missing value.
        series: Each row's series. Only gaps within a series tell the period.
        period: The period to which times are truncated, or "auto" for their usual gap.

    Raises:
        BlockError: `column` holds no times, or too few different ones.
    """
    column = parse_times(column)
    if column.n_unique() < 2:
        raise BlockError(f'"{column.name}" must have at least 2 different times.')
    if column.dtype in (pl.Date, pl.Datetime):
        return _build_calendar_axis(column, series, period)
    if not column.dtype.is_numeric():
        raise BlockError(f'"time" must be a column of dates or numbers, not "{column.name}".')
    is_whole = (column == column.round()).all()
    for pattern, (low, high) in INTEGER_DATE_RANGES.items():
        if is_whole and column.is_between(low, high).all():
            dates = _parse_integer_dates(column.cast(pl.Int64), pattern)
            if not dates.has_nulls():
                return _format_as_integers(_build_calendar_axis(dates, series, period), pattern)
    if period != "auto" and not (period == "year" and is_whole):
        raise BlockError(f'"period" needs dates, but "{column.name}" holds numbers. Use set_kind.')
    if not is_whole:
        return _build_fractional_axis(column.cast(pl.Float64).to_numpy())
    ticks = column.cast(pl.Int64).to_numpy()
    step = _infer_step(_compute_gaps(ticks, series))
    return TimeAxis(ticks, step, f"step of {step:,}", None, pl.Series)


def parse_times(column: pl.Series) -> pl.Series:
    """Return `column`, parsed if it is text. Raises BlockError if that text holds no times."""
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String).str.strip_chars()
    spellings = text.unique(maintain_order=True).drop_nulls()
    quarters = spellings.str.replace(r"^([Qq][1-4])\W*(\d{4})$", "${2}${1}")
    for quarter in range(4):
        quarters = quarters.str.replace(rf"\W*[Qq]{quarter + 1}$", f"-{3 * quarter + 1:02}")
    candidates = [quarters.str.to_date(pattern, strict=False) for pattern in TEXT_FORMATS]
    weeks = spellings.str.replace(r"\W*[Ww](\d+)$", "-W${1}-1")
    candidates.append(weeks.str.to_date("%G-W%V-%u", strict=False))
    if spellings.str.contains(r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d").all():
        candidates.append(spellings.str.to_datetime(strict=False))
    candidates.append(spellings.cast(pl.Int64, strict=False))
    # "%Y" also matches the 01 of 01/02/03.
    best = min(candidates, key=pl.Series.null_count)
    is_unparsed = best.is_null() | (~spellings.str.contains(r"\d{4}") & best.dtype.is_temporal())
    if is_unparsed.any():
        raise BlockError(
            f'"time" must be a column of dates or numbers, but "{column.name}" has '
            f'"{spellings.filter(is_unparsed)[0]}". Convert it with set_kind.'
        )
    return text.replace_strict(spellings, best)


def _parse_integer_dates(numbers: pl.Series, pattern: str) -> pl.Series:
    """Return the first day of each period, or null where a number does not match `pattern`."""
    if pattern == "%Y%q":
        # Within one year, these are as likely a counter, such as a day number.
        if (numbers // 10).n_unique() == 1 or not (numbers % 10).is_between(1, 4).all():
            return numbers.clear(len(numbers))
        numbers, pattern = numbers // 10 * 100 + numbers % 10 * 3 - 2, "%Y%m"
    text = numbers.cast(pl.String)
    if pattern == "%G%V":
        text, pattern = text + "1", "%G%V%u"
    return text.str.to_date(pattern, strict=False)


def _format_as_integers(axis: TimeAxis, pattern: str) -> TimeAxis:
    def format_ticks(ticks: Array) -> pl.Series:
        return axis.format_ticks(ticks).dt.to_string(pattern).cast(pl.Int64)

    return replace(axis, format_ticks=format_ticks)


def _build_fractional_axis(times: Array) -> TimeAxis:
    """Times such as 1949.083, which are rounded, so that their gaps are only nearly equal."""
    distinct, indices = np.unique(times, return_inverse=True)
    gaps = np.diff(distinct)
    typical_interval = np.quantile(gaps, 0.25, method="nearest")
    if np.abs(gaps / typical_interval - np.rint(gaps / typical_interval).clip(1)).max() > 0.25:
        step = float(np.median(gaps))
        resolution = step / IRREGULAR_TICKS_PER_PERIOD
        return TimeAxis(
            np.rint((times - distinct[0]) / resolution).astype(np.int64),
            IRREGULAR_TICKS_PER_PERIOD,
            f"step of {step:.4g}",
            None,
            lambda ticks: pl.Series(distinct[0] + ticks * resolution),
        )
    ticks = np.append(0, np.cumsum(np.rint(gaps / typical_interval))).astype(np.int64)
    step = float(distinct[-1] - distinct[0]) / ticks[-1]
    is_in_years = 1000 < distinct[0] < 2200 and step < 0.6
    seasons = (round(1 / step, 1),) if is_in_years else None
    return TimeAxis(
        ticks[indices],
        1,
        f"step of {step:.4g}",
        seasons,
        lambda t: pl.Series(distinct[0] + t * step),
    )


def _build_calendar_axis(column: pl.Series, series: Array, period: Period) -> TimeAxis:
    time_zone = getattr(column.dtype, "time_zone", None)
    local = column.dt.replace_time_zone(None) if time_zone else column
    ticks = local.dt.epoch("us").to_numpy()
    gaps = _compute_gaps(ticks, series) if period == "auto" else ticks[:0]
    if period == "auto" and (axis := _build_scheduled_axis(ticks, series, gaps)):
        return axis
    if period in MONTHS_BY_UNIT or (period == "auto" and _is_monthly(gaps)):
        return _build_month_axis(local.cast(pl.Date), series, period)
    step = _infer_step(gaps, USUAL_STEPS) if period == "auto" else TICKS_BY_UNIT[period]
    if time_zone and step < DAY:
        # Local times repeat or skip an hour when daylight saving time changes.
        ticks = column.dt.epoch("us").to_numpy()
    if period != "auto":
        monday = 4 * DAY
        ticks = (ticks - monday) // step * step + monday

    def format_ticks(ticks: Array) -> pl.Series:
        times = pl.Series(ticks).cast(pl.Datetime("us"))
        if step >= DAY and not (ticks % DAY).any():
            return times.dt.date()
        if time_zone and step < DAY:
            return times.dt.replace_time_zone("UTC").dt.convert_time_zone(time_zone)
        return times

    is_within_week = period == "day" or (period == "auto" and DAY <= np.median(gaps) < WEEK)
    if is_within_week and step >= DAY and (axis := _build_working_day_axis(ticks, period)):
        return axis
    if period in ("auto", "hour") and (axis := _build_opening_hours_axis(column, step, period)):
        return axis
    cycles = [cycle / step for cycle in (HOUR, DAY, WEEK, DAYS_PER_YEAR * DAY) if cycle >= 2 * step]
    seasons = cycles[1:3] if MINUTE < step < HOUR else cycles[:2]
    return TimeAxis(ticks, step, _describe_step(step, TICKS_BY_UNIT), tuple(seasons), format_ticks)


def _is_monthly(gaps: Array) -> bool:
    """Whether the gaps are whole months, give or take a weekend, and not a multiple of 4 weeks."""
    months = gaps / (DAYS_PER_YEAR / 12 * DAY)
    is_near = (np.abs(months - np.rint(months)) < 0.15) & (months > 0.5)
    return bool(is_near.mean() >= 0.9 and (gaps % WEEK).any())


def _build_scheduled_axis(ticks: Array, series: Array, gaps: Array) -> TimeAxis | None:
    """The axis of times on the same days of each month, unless they are evenly spaced."""
    if np.median(gaps) < WEEK or not (gaps % gaps.min()).any() or np.ptp(ticks % DAY):
        return None
    days, indices = rank_integers(ticks // DAY)
    if not (detected := detect_monthly_schedule(days)):
        return None
    schedule, day_ticks = detected
    step = _infer_step(_compute_gaps(day_ticks[indices], series))
    months = Fraction(step * schedule.month_step, len(schedule.rules))
    time_of_day = int(ticks[0] % DAY)
    return TimeAxis(
        day_ticks[indices],
        step,
        _describe_step(int(months), MONTHS_BY_UNIT) if months.is_integer() else f"{months} month",
        (float(12 / months),) if months <= 6 else (),
        lambda ticks: _format_days(schedule.compute_days(ticks), time_of_day),
    )


def _format_days(days: Array, time_of_day: int) -> pl.Series:
    times = pl.Series(days.astype(np.int64) * DAY + time_of_day).cast(pl.Datetime("us"))
    return times if time_of_day else times.dt.date()


def _build_month_axis(dates: pl.Series, series: Array, period: Period) -> TimeAxis:
    ticks = dates.to_numpy().astype("M8[M]").astype(np.int64)
    if period == "auto":
        step = _infer_step(_compute_gaps(ticks, series))
        is_month_end = (dates.dt.month_end() - dates).dt.total_days().to_numpy().max() <= 3
        day = 31 if is_month_end and dates.dt.day().n_unique() > 1 else dates.dt.day().mode().min()
        day = 31 if (dates == dates.dt.month_end()).all() else day
    else:
        step, day = MONTHS_BY_UNIT[period], 1
        ticks = ticks // step * step

    def format_ticks(ticks: Array) -> pl.Series:
        starts, ends = ((ticks + n).astype("M8[M]").astype("M8[D]").astype(int) for n in (0, 1))
        return pl.Series(np.minimum(starts + day, ends) - 1).cast(pl.Date)

    seasons = (12 / step,) if step <= 6 else ()
    return TimeAxis(ticks, step, _describe_step(step, MONTHS_BY_UNIT), seasons, format_ticks)


def _build_working_day_axis(ticks: Array, period: Period) -> TimeAxis | None:
    """The axis of daily data that never has some days of the week, such as the weekend."""
    time_of_day = int(ticks[0] % DAY)
    days, indices = rank_integers(ticks // DAY)
    weekmask = np.bincount((days + 3) % 7, minlength=7) > 0
    day_count = int(weekmask.sum())
    is_likely = day_count >= 5 and len(days) >= MIN_DAYS_FOR_WEEKMASK
    is_certain = period == "auto" and _is_weekly_schedule(days, 7)
    if day_count in (1, 7) or not (is_likely or is_certain) or np.ptp(ticks % DAY):
        return None
    start, calendar = np.datetime64(int(days.min()), "D"), np.busdaycalendar(weekmask)
    return TimeAxis(
        np.busday_count(start, days.astype("M8[D]"), busdaycal=calendar)[indices],
        1,
        "working day",
        (day_count, DAYS_PER_YEAR * day_count / 7),
        lambda ticks: _format_days(np.busday_offset(start, ticks, busdaycal=calendar), time_of_day),
    )


def _is_weekly_schedule(periods: Array, weekly_count: int) -> bool:
    """Whether the sorted distinct `periods` are nearly the same ones in each of several weeks."""
    earlier = periods[periods + weekly_count <= periods[-1]]
    is_long = len(periods) >= MIN_WEEKS_FOR_SCHEDULE * len(np.unique(periods % weekly_count))
    return is_long and bool(np.isin(earlier + weekly_count, periods).mean() >= MIN_RECURRING_SHARE)


def _build_opening_hours_axis(column: pl.Series, step: int, period: Period) -> TimeAxis | None:
    """The axis of data that has the same periods of each day, and never the others."""
    if step >= DAY or DAY % step:
        return None
    time_zone = getattr(column.dtype, "time_zone", None)
    local = (column.dt.replace_time_zone(None) if time_zone else column).dt.epoch("us").to_numpy()
    periods, offsets = np.divmod(local, step)
    offset = int(offsets[0]) if period == "auto" else 0
    if period == "auto" and (offsets != offset).any():
        return None
    distinct, indices = rank_integers(periods)
    daily_count = DAY // step
    days, daily_slots = np.unique(distinct // daily_count), np.unique(distinct % daily_count)
    is_regular = len(distinct) >= MIN_OPEN_PERIOD_SHARE * len(days) * len(daily_slots)
    weeks, slots = np.divmod(distinct, 7 * daily_count)
    if _is_weekly_schedule(distinct, 7 * daily_count):
        open_slots = np.unique(slots)
    elif len(daily_slots) < daily_count and len(days) >= MIN_DAYS_FOR_OPENING_HOURS and is_regular:
        weekdays = np.unique(days % 7) if len(days) >= MIN_DAYS_FOR_WEEKMASK // 2 else np.arange(7)
        open_slots = (weekdays[:, None] * daily_count + daily_slots).ravel()
    else:
        return None
    if len(open_slots) == 7 * daily_count:
        return None
    ticks = weeks * len(open_slots) + np.searchsorted(open_slots, slots)

    def format_ticks(ticks: Array) -> pl.Series:
        weeks, ranks = np.divmod(ticks, len(open_slots))
        times = pl.Series(weeks * WEEK + open_slots[ranks] * step + offset).cast(pl.Datetime("us"))
        return times.dt.replace_time_zone(time_zone, ambiguous="earliest", non_existent="null")

    # If the hours differ between days, only the week has a constant length.
    has_equal_days = len(open_slots) == len(daily_slots) * len(np.unique(open_slots // daily_count))
    seasons = (len(daily_slots),) * has_equal_days + (len(open_slots),)
    description = f"{_describe_step(step, TICKS_BY_UNIT)}, in opening hours"
    return TimeAxis(ticks[indices], 1, description, seasons, format_ticks)


def _compute_gaps(ticks: Array, series: Array) -> Array:
    """The positive gaps within each series or, if there is none, between all times."""
    distinct_ticks, keys, _ = index_series_times(ticks, series)
    key_series, ranks = np.divmod(keys, len(distinct_ticks))
    gaps = np.diff(distinct_ticks[ranks])[np.diff(key_series) == 0]
    return gaps if len(gaps) else np.diff(distinct_ticks)


def _infer_step(gaps: Array, usual_steps: Sequence[int] = ()) -> int:
    values, counts = np.unique(gaps, return_counts=True)
    if counts[0] >= len(gaps) / 10 and not (values % values[0]).any():
        return int(values[0])
    if counts.max() >= len(gaps) / 2 and counts.max() > 1:
        return int(values[counts.argmax()])
    median = int(np.median(gaps))
    return min(usual_steps or [median], key=lambda step: abs(np.log(step / median)))


def _describe_step(step: int, units: dict[str, int]) -> str:
    for unit, length in units.items():
        if step % length == 0:
            return unit if step == length else format_count(step // length, unit)
    return f"{step / SECOND:g} seconds"
