"""Annual closures that a table's own history shows: holidays, and months without data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from smoothrank.core.calendars.base import SIGNIFICANCE_LEVEL, WEEK_LENGTH
from smoothrank.utils.arrays import Array

# The kinds of annual recurrence, in the order of preference between equally good explanations.
DAY_RECURRENCES = ("date", "nth weekday", "last weekday", "easter")
_RECURRENCES = ("month", *DAY_RECURRENCES)
# From Shrove Monday to Corpus Christi.
_EASTER_OFFSET_RANGE = (-48, 60)
NO_KEY = -1
_MIN_YEAR_COUNT = 2


@dataclass(frozen=True)
class AnnualClosures:
    """A set of (recurrence, key) pairs, each of which selects some days of every year."""

    keys: tuple[tuple[str, int], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.keys)

    def is_closed(self, days: Array) -> Array:
        """Mask the `days` since 1970 that are holidays or in a closed month."""
        mask = np.zeros(len(days), bool)
        for recurrence in {recurrence for recurrence, _ in self.keys}:
            closed_keys = [key for name, key in self.keys if name == recurrence]
            mask |= np.isin(compute_recurrence_keys(recurrence, days), closed_keys)
        return mask

    def select_months(self) -> "AnnualClosures":
        return AnnualClosures(tuple(pair for pair in self.keys if pair[0] == "month"))


def infer_annual_closures(scheduled_days: Array, observed_days: Array) -> AnnualClosures:
    """Find the recurring days that are scheduled in several years, but are never observed.

    A closure is kept if it is significant at the missing rate of the days that none explains.
    """
    is_missing = ~np.isin(scheduled_days, observed_days)
    if not is_missing.any():
        return AnnualClosures()
    years = scheduled_days.astype("M8[D]").astype("M8[Y]")
    candidates = []
    n_tests = 0
    for recurrence in _RECURRENCES:
        keys = compute_recurrence_keys(recurrence, scheduled_days)
        n_tests += len(np.unique(keys))
        observed_keys = np.append(compute_recurrence_keys(recurrence, observed_days), NO_KEY)
        for key in np.setdiff1d(keys, observed_keys).tolist():
            indices = np.flatnonzero(keys == key)
            if len(np.unique(years[indices])) >= _MIN_YEAR_COUNT:
                candidates.append(((recurrence, key), indices))

    # A greedy set cover, so that the fourth Thursday does not also close the last Thursday.
    day_counts = {}
    is_unexplained = is_missing.copy()
    for pair, indices in sorted(candidates, key=lambda candidate: -len(candidate[1])):
        if np.count_nonzero(is_unexplained[indices]) >= _MIN_YEAR_COUNT:
            day_counts[pair] = len(indices)
            is_unexplained[indices] = False
    n_unexplained = np.count_nonzero(is_unexplained)
    missing_rate = (n_unexplained + 1) / (n_unexplained + np.count_nonzero(~is_missing) + 2)
    max_probability = SIGNIFICANCE_LEVEL / n_tests
    return AnnualClosures(
        tuple(pair for pair, count in day_counts.items() if missing_rate**count < max_probability)
    )


def compute_recurrence_keys(recurrence: str, days: Array) -> Array:
    """Return an integer that `days` share with their recurrences in other years, or `NO_KEY`."""
    dates = pd.DatetimeIndex(days.astype("M8[D]"))
    month, day = dates.month.to_numpy(), dates.day.to_numpy()
    month_and_weekday = month * WEEK_LENGTH + dates.day_of_week.to_numpy()
    if recurrence == "month":
        return month
    if recurrence == "date":
        return month * 32 + day
    if recurrence == "nth weekday":
        week = (day - 1) // WEEK_LENGTH
        return np.where(week < 4, month_and_weekday * 4 + week, NO_KEY)
    if recurrence == "last weekday":
        return np.where(day + WEEK_LENGTH > dates.days_in_month, month_and_weekday, NO_KEY)
    years, year_indices = np.unique(dates.year, return_inverse=True)
    easter_days = [(pd.Timestamp(year, 1, 1) + pd.offsets.Easter()).day_of_year for year in years]
    offsets = dates.day_of_year.to_numpy() - np.array(easter_days, np.int64)[year_indices]
    earliest, latest = _EASTER_OFFSET_RANGE
    return np.where((earliest <= offsets) & (offsets <= latest), offsets - earliest, NO_KEY)


def describe_recurrence(recurrence: str, day: int) -> str:
    """Name the dates that share a key of `DAY_RECURRENCES` with `day`."""
    date = pd.Timestamp(day, unit="D")
    if recurrence == "date":
        return f"{date.day} {date.month_name()}"
    if recurrence == "easter":
        offset = compute_recurrence_keys(recurrence, np.array([day]))[0] + _EASTER_OFFSET_RANGE[0]
        return f"Easter Sunday {offset:+d} days" if offset else "Easter Sunday"
    ordinal = (
        "last"
        if recurrence == "last weekday"
        else ("first", "second", "third", "fourth")[(date.day - 1) // WEEK_LENGTH]
    )
    return f"{ordinal} {date.day_name()} of {date.month_name()}"
