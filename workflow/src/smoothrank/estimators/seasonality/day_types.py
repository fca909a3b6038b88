"""Detection of weekdays whose daily profile is a weekend's, and the reverse."""

from typing import NamedTuple

import numpy as np

from smoothrank.core.seasonality import DAYS_PER_WEEK, SATURDAY, Seasonality, compute_weekday
from smoothrank.estimators.seasonality.binned_panel import BinnedPanel
from smoothrank.estimators.seasonality.config import SEASONALITY_CONFIG as CONFIG
from smoothrank.utils.arrays import Array
from smoothrank.utils.series import sum_by_group

_HOURS_PER_DAY = 24


class CalendarExceptions(NamedTuple):
    """Weekdays that resemble weekends, and the reverse, in days since 1970."""

    holidays: tuple[int, ...] = ()
    working_weekend_days: tuple[int, ...] = ()


def detect_calendar_exceptions(panel: BinnedPanel, daily: Seasonality) -> CalendarExceptions:
    """Find the days whose `daily` profile is clearly that of the other type of day."""
    days, weekend_scores = _compute_weekend_scores(panel, daily)
    is_weekend = compute_weekday(days) >= SATURDAY
    return CalendarExceptions(
        _select_outlying_days(days[~is_weekend], weekend_scores[~is_weekend]),
        _select_outlying_days(days[is_weekend], 1 - weekend_scores[is_weekend]),
    )


def _compute_weekend_scores(panel: BinnedPanel, daily: Seasonality) -> tuple[Array, Array]:
    """Regress each day's deviation from the weekday profile on the weekend's deviation.

    Returns the days that have enough data, and their slopes: about 0 for a typical weekday, and
    1 for a typical weekend day.
    """
    daily_bins = np.rint(daily.compute_bin_position(panel.time_axis, panel.times)).astype(int)
    days, phases = np.divmod(daily_bins, daily.n_bins)
    # Merge phases into hours, so that a sparse table has enough observations in each.
    hours = phases * min(daily.n_bins, _HOURS_PER_DAY) // daily.n_bins
    is_weekend = compute_weekday(days) >= SATURDAY
    sums = panel.compute_detrended_sums(DAYS_PER_WEEK * daily.period)
    masks = (~is_weekend, is_weekend)
    counts = np.array([sum_by_group(panel.counts * mask, hours) for mask in masks])
    means = np.array([sum_by_group(sums * mask, hours) for mask in masks]) / np.maximum(counts, 1)
    weekday_means, weekend_means = means
    contrast = ((weekend_means - weekday_means) * (counts.min(axis=0) > 1))[:, hours]
    deviations = sums - panel.counts * weekday_means[:, hours]

    first_day = days.min()
    information = np.bincount(days - first_day, np.sum(panel.counts * contrast**2, axis=0))
    cross_products = np.bincount(days - first_day, np.sum(deviations * contrast, axis=0))
    median_information = np.median(information[information > 0]) if information.any() else 1
    informative = np.flatnonzero(information > median_information / 2)
    return first_day + informative, cross_products[informative] / information[informative]


def _select_outlying_days(days: Array, distances: Array) -> tuple[int, ...]:
    """Select the `days` of one type whose `distances` toward the other type are outliers."""
    if not len(days):
        return ()
    spread = CONFIG.min_day_type_deviations * np.median(np.abs(distances))
    return tuple(days[distances > max(CONFIG.min_day_type_distance, spread)].tolist())
