"""Dates that recur each month, such as the 1st and the 15th, or the last business day."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from thinkgraph.blocks.transforms.matrix import Array

MIN_DATE_COUNT = 6
MIN_MONTH_SHARE = 0.6
"""Of the months, how many have a date on a rule's day."""
MIN_DATE_SHARE = 0.85
"""Of the dates, how many are on a rule's day. Holidays move the others."""
MAX_SHIFT_DAYS = 4


class DayRule(NamedTuple):
    """The `day` of a month, or its last one if that is earlier, rolled to a day in `weekmask`."""

    day: int
    roll: Literal["forward", "backward"] = "forward"
    weekmask: str = "1111111"

    def compute_days(self, months: Array) -> Array:
        """Return the rule's day in each of `months`. Both count from 1970."""
        starts, ends = ((months + n).astype("M8[M]").astype("M8[D]") for n in (0, 1))
        days = np.minimum(starts + np.timedelta64(self.day, "D"), ends) - np.timedelta64(1, "D")
        return np.asarray(np.busday_offset(days, 0, self.roll, self.weekmask), np.int64)


class MonthlySchedule(NamedTuple):
    """Numbers the days of `rules` in every `month_step`-th month from `first_month` as ticks."""

    rules: Sequence[DayRule]
    first_month: int
    month_step: int

    def compute_days(self, ticks: Array) -> Array:
        """Return the day of each of `ticks`."""
        cycles, indices = np.divmod(ticks, len(self.rules))
        months = self.first_month + cycles * self.month_step
        return np.choose(indices, [rule.compute_days(months) for rule in self.rules])


def detect_monthly_schedule(days: Array) -> tuple[MonthlySchedule, Array] | None:
    """Return the schedule of the sorted distinct `days` and their ticks, or None if none fits."""
    months = np.unique(days.astype("M8[D]").astype("M8[M]").astype(np.int64))
    if len(days) < MIN_DATE_COUNT or len(months) < 3 or len(days) > 4 * len(months):
        return None
    day_range = range(31, 0, -1)
    weekmasks = [f"{1 << weekday:07b}" for weekday in range(7)]
    families = [
        [DayRule(day) for day in day_range],
        [DayRule(day, "backward", "1111100") for day in day_range],
        [DayRule(day, "forward", "1111100") for day in day_range],
    ]
    # Weekly dates would match a rule for each week, so these apply to one date a month.
    if len(days) == len(months):
        weekday_rules = [DayRule(day, "forward", m) for day in (1, 8, 15, 22) for m in weekmasks]
        families.append(weekday_rules + [DayRule(31, "backward", mask) for mask in weekmasks])
    matches = (_select_rules(family, days, months) for family in families)
    rules, match_count = max(matches, key=lambda match: match[1])
    if match_count < MIN_DATE_SHARE * len(days):
        return None
    month_step = int(np.gcd.reduce(np.diff(months)))
    schedule = MonthlySchedule(sorted(rules), int(months[0]) - month_step, month_step)
    grid = schedule.compute_days(np.arange((np.ptp(months) // month_step + 3) * len(rules)))
    ticks = np.searchsorted((grid[:-1] + grid[1:]) / 2, days)
    return (schedule, ticks) if np.abs(grid[ticks] - days).max() <= MAX_SHIFT_DAYS else None


def _select_rules(
    candidates: Sequence[DayRule], days: Array, months: Array
) -> tuple[list[DayRule], int]:
    """Greedily cover `days`. Return the selected rules, and the number of days that they match."""
    matches = np.array([np.isin(days, rule.compute_days(months)) for rule in candidates])
    rules, is_covered = [], np.zeros(len(days), bool)
    while (counts := (matches & ~is_covered).sum(axis=1)).max() >= MIN_MONTH_SHARE * len(months):
        rules.append(candidates[counts.argmax()])
        is_covered |= matches[counts.argmax()]
    return rules, int(is_covered.sum())
